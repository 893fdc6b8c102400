#include "daemon/exchange/stored_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "daemon/engine/calibrations.hpp"
#include "daemon/experiments/imager/comparing.hpp"

namespace lightbench::daemon::exchange {
namespace {

using store::Role;

std::map<std::int64_t, std::string> texts_of(store::Reader& reader, store::RunId run, std::string_view name,
                                             Role role) {
    std::map<std::int64_t, std::string> texts;
    for (const auto& [point, cell] : reader.cells(run, name, role)) {
        const auto* number = std::get_if<double>(&cell);
        texts[point] = number != nullptr ? fmt::format("{}", *number) : std::get<std::string>(cell);
    }
    return texts;
}

/// Those in force under `conditions` that can speak for a run which used `own`.
calibration::Records newest_for(store::Reader& reader, const calibration::Conditions& conditions,
                                const calibration::Records& own) {
    calibration::Records newest = records_in_force(reader, conditions);
    const bool stages_moved = std::ranges::any_of(newest, [&](const auto& entry) {
        const calibration::Record* used = find(own, entry.first);
        return (entry.first.kind == "alignment" || entry.first.kind == "layers") &&
               (used == nullptr || used->id != entry.second->id);
    });
    // What was found after a new alignment is not the geometry that the run had.
    std::erase_if(newest, [&](const auto& entry) {
        const std::string& kind = entry.first.kind;
        if (kind == "find") return true;
        return stages_moved && (kind == "alignment" || kind == "twin" || kind == "registration" || kind == "layers" ||
                                kind == "regions");
    });
    return newest;
}

}  // namespace

store::Run run_with_frames(store::Reader& reader, store::RunId run) {
    store::Run found = reader.run(run);
    return found.kind == "fit" && found.parent != 0 ? reader.run(found.parent) : found;
}

FrameSource dark_frames_of(store::Reader& reader, store::RunId run, const std::string& camera) {
    const auto darks = std::make_shared<std::set<std::int64_t>>();
    for (const auto& [point, kind] : texts_of(reader, run, "kind", Role::about)) {
        if (kind == "dark") darks->insert(point);
    }
    return [=, &reader](std::int64_t point) {
        const auto later = darks->lower_bound(point);
        return later == darks->begin() ? std::vector<Frame>() : reader.frames(run, *std::prev(later), camera);
    };
}

StoredCaptures captures_of(store::Reader& reader, store::RunId run, const std::string& camera) {
    const FrameSource frames = [=, &reader](std::int64_t point) { return reader.frames(run, point, camera); };
    const FrameSource darks = dark_frames_of(reader, run, camera);
    const auto files = texts_of(reader, run, "file", Role::about);
    const auto pages = texts_of(reader, run, "page", Role::about);
    const auto held_out = texts_of(reader, run, "held_out", Role::asked);
    auto copies = texts_of(reader, run, "device", Role::asked);
    std::erase_if(copies, [](const auto& entry) { return entry.second == "out"; });
    const bool has_calibrated_copy =
        std::ranges::any_of(copies, [](const auto& entry) { return entry.second == "in"; });
    const std::string copy = has_calibrated_copy || copies.empty() ? "in" : copies.begin()->second;

    const store::Rejections rejected = reader.rejections(run);
    StoredCaptures stored;
    for (const auto& [point, scene] : texts_of(reader, run, "scene", Role::about)) {
        if ((copies.contains(point) && copies.at(point) != copy) || rejected.contains(point)) continue;
        // A fit or a registration describes the bench with its tied axes at rest.
        if (!parse_scene(scene).scene.moves.empty()) continue;
        stored.captures.push_back({parse_scene(scene).scene,
                                   (files.contains(point) ? files.at(point) : fmt::format("point {}", point)) +
                                       (pages.contains(point) ? ", page " + pages.at(point) : ""),
                                   held_out.contains(point) ? std::optional(held_out.at(point) == "yes") : std::nullopt,
                                   std::bind_front(frames, point), std::bind_front(darks, point)});
        stored.points.push_back(point);
    }
    return stored;
}

calibration::Records records_used_by(store::Reader& reader, store::RunId run) {
    calibration::Records records;
    for (const store::CalibrationEntry& entry : reader.calibrations(run))
        records[entry.record.subject] = reader.with_arrays(entry.record);
    return records;
}

void take_newest(store::Reader& reader, const store::Run& run, calibration::Records& records) {
    const calibration::Records own = records_used_by(reader, run.id);
    calibration::Conditions then;
    for (const auto& [subject, record] : own) then.insert(record->depends_on.begin(), record->depends_on.end());
    // Each record lists only its own share of the bench file.
    std::erase_if(then, [](const auto& condition) { return is_bench_fact(condition.first); });
    then.merge(facts_of_run(reader, run.id));
    // Records that were made for one run's frames are no news from the bench.
    for (const char* name : {"import", "reprocess", frames_key}) then.erase(name);
    if (run.bench.contains("design")) then["design"] = run.bench.at("design");
    for (const auto& [subject, record] : newest_for(reader, then, own)) records[subject] = record;
}

std::string origin_of_frames(const store::Run& run) {
    return run.bench.contains(frames_key) ? run.bench.at(frames_key) : fmt::format("run {}", run.id);
}

calibration::Conditions conditions_of_fit(const store::Run& run) {
    return {{frames_key, origin_of_frames(run)}, {"design", run.bench.at("design")}};
}

void take_fit(store::Reader& reader, const store::Run& run, calibration::Records& records) {
    const calibration::Conditions conditions = conditions_of_fit(run);
    for (const store::CalibrationEntry& entry : reader.calibrations()) {
        if (entry.record.depends_on == conditions) records[entry.record.subject] = reader.with_arrays(entry.record);
    }
}

}  // namespace lightbench::daemon::exchange
