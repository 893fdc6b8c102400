#include "daemon/exchange/derived_run.hpp"

#include <fmt/format.h>

#include "common/text.hpp"
#include "daemon/bench/optics_file.hpp"
#include "daemon/engine/calibrations.hpp"
#include "daemon/engine/progress.hpp"
#include "daemon/exchange/setup.hpp"
#include "daemon/store/database.hpp"

namespace lightbench::daemon::exchange {
namespace {

using store::Role;
using store::Status;

constexpr auto news_interval = std::chrono::milliseconds(200);

store::RunId store_run(const DerivedRun& derived, store::Store& store) {
    std::vector<std::int64_t> used;
    std::vector<calibration::Record> own;
    for (const auto& [subject, record] : derived.records) {
        if (record->id != 0) used.push_back(record->id);
        if (record->id == 0) own.push_back(*record);
    }
    const store::RunId run = store.create_run(derived.run, derived.files, used);
    // No bench meets this condition, so another camera's calibration never comes into force here.
    for (calibration::Record& record : own) record.depends_on = {{"import", fmt::format("run {}", run)}};
    store.add_calibrations(own, run);
    store.transact([&](SQLite::Database& database) {
        for (const calibration::Record& record : own)
            store::query(database, "INSERT INTO run_calibrations VALUES (?, ?)", run, record.id).exec();
    });
    return run;
}

void add_points(const DerivedRun& derived, store::RunWriter& writer, store::Reader& reader, const Loop& loop,
                twin::Twin& twin, const std::function<void()>& now_and_then) {
    std::optional<Analyst::Comparing> comparing;
    if (derived.optics) {
        comparing = {derived.compared_camera,
                     std::make_shared<calibration::Comparer>(*derived.optics, derived.records, twin)};
    }
    if (derived.classifier) {
        comparing = {.camera = derived.compared_camera,
                     .classifier = classifier_of(*derived.classifier, derived.records, twin)};
    }
    Analyst analyst(writer, reader, comparing);
    std::atomic<bool> failed = false;
    Recorder recorder(writer, loop, {[](std::int64_t) {}, [&](const Error&) { failed = true; }});
    for (std::int64_t index = 0; index < derived.run.planned_points && !failed; ++index) {
        RawPoint raw = derived.point(index);
        store::Point point;
        for (auto& [column, cell] : raw.cells) point.put(writer.column(column), std::move(cell));
        analyst.record(recorder, std::move(point), raw.kind, std::move(raw.captures), std::move(raw.view), 0_s);
        now_and_then();
        while (recorder.full() && !failed) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    recorder.finish();
}

/// Whether the bench gave it. The rest was computed from frames, and must not outlive a computation that now fails.
bool is_observed(const store::Column& column, const store::Table& table,
                 const std::map<std::string, SensorFormat>& cameras) {
    if (column.role == Role::about)
        return std::ranges::count(std::array{"scene", "reference", "fault", "sample", "classes"}, column.name) == 0;
    if (column.role == Role::asked || table.find(column.name, Role::asked) != nullptr) return true;
    const std::string name = column.name.substr(0, column.name.find('@'));
    const auto dot = name.find('.');
    return dot != std::string::npos && !(cameras.contains(name.substr(0, dot)) && name.ends_with(".rate"));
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
        return stages_moved && (kind == "alignment" || kind == "twin" || kind == "registration" || kind == "layers" ||
                                kind == "regions");
    });
    return newest;
}

calibration::Records records_for(store::Reader& reader, store::RunId run, bool the_same,
                                 const std::optional<std::string>& new_design) {
    calibration::Records own;
    calibration::Conditions then;
    for (const store::CalibrationEntry& entry : reader.calibrations(run)) {
        own[entry.record.subject] = reader.with_arrays(entry.record);
        then.insert(entry.record.depends_on.begin(), entry.record.depends_on.end());
    }
    calibration::Records records = own;
    const auto take_newest = [&] {
        if (the_same) return;
        for (const auto& [subject, record] : newest_for(reader, then, own)) records[subject] = record;
    };
    take_newest();
    if (!new_design) return records;
    // Where the sensor lies holds for any design, but a fit belongs to the one that it was made for.
    records.erase({"twin", ""});
    then["design"] = *new_design;
    take_newest();
    return records;
}

void set_up_classifying(DerivedRun& derived, store::Reader& reader, const std::optional<File>& design) {
    const FileSet files = reader.files(derived.run.id);
    ClassifierSource source{yaml::Node::parse(files.open(derived.run.bench_path)), derived.cameras};
    if (design) {
        source.design = twin::load_design(*design);
        derived.run.bench[other_design] = design->path();
        for (const auto& [path, bytes] : design->set().contents()) derived.files[path] = bytes;
    } else if (derived.run.bench.contains(other_design)) {
        source.design = twin::load_design(files.open(derived.run.bench.at(other_design)));
    }
    const auto optics = source.bench.find("optics");
    for (const auto& [name, format] : derived.cameras) {
        if (optics && lowered(name) == lowered((*optics)["camera"].text())) derived.compared_camera = name;
    }
    derived.classifier = std::move(source);
}

/// Returns the digest of `design`, if it differs from the run's own.
std::optional<std::string> set_up_comparing(DerivedRun& derived, store::Reader& reader,
                                            const std::optional<File>& design) {
    std::tie(derived.compared_camera, derived.optics) = stored_optics(reader, derived.run);
    std::optional<std::string> new_design;
    if (design) {
        twin::Design other = twin::load_design(*design);
        if (const Shape grid = derived.optics->design.input.pixels; other.input.pixels != grid) {
            throw Error(Cause::bad_input, fmt::format("the run's objects have {} x {} pixels", grid.rows, grid.columns),
                        "Give the design that input grid", {design->path()});
        }
        if (digest_of(other) != digest_of(derived.optics->design))
            new_design = derived.run.bench["design"] = digest_of(other);
        derived.optics->design = std::move(other);
        derived.run.bench[other_design] = design->path();
        for (const auto& [path, bytes] : design->set().contents()) derived.files[path] = bytes;
    }
    return new_design;
}

}  // namespace

StepKind kind_named(std::string_view name) {
    if (name == "dark") return StepKind::dark;
    if (name == "reference") return StepKind::reference;
    return name == "calibration" ? StepKind::calibration : StepKind::measure;
}

void compute(DerivedRun derived, store::Store& store, const Loop& loop, twin::Twin& twin, const std::string& client,
             const std::function<void(const store::Run&)>& tell) {
    const store::RunId run = store_run(derived, store);
    store::Reader reader(store.folder());
    auto next_news = std::chrono::steady_clock::now();
    const auto now_and_then = [&] {
        if (std::chrono::steady_clock::now() < next_news) return;
        next_news = std::chrono::steady_clock::now() + news_interval;
        const store::Run state = reader.run(run);
        if (state.status != Status::running) throw why_stopped(state);
        tell(state);
    };
    try {
        store.set_status(run, Status::running);
        store.log({run, client, derived.run.kind,
                   derived.run.parent != 0 ? fmt::format("run {}", derived.run.parent) : derived.run.plan_path});
        store::RunWriter writer(store, run, derived.cameras);
        add_points(derived, writer, reader, loop, twin, now_and_then);
    } catch (...) {
        const Error error = to_error(std::current_exception());
        store.set_status(run, error.cause() == Cause::cancelled ? Status::aborted : Status::failed, error);
        store.reconcile_frames(run);
        throw;
    }
    store.set_status(run, Status::completed);
    tell(reader.run(run));
}

DerivedRun plan_reprocessing(store::Reader& reader, store::RunId parent, const std::optional<File>& design,
                             bool same_calibration) {
    DerivedRun derived{.run = reader.run(parent), .files = reader.files(parent).contents()};
    const bool classified = !reader.cells(parent, "sample", Role::about).empty();
    if (!classified && reader.cells(parent, "scene", Role::about).empty()) {
        throw Error(Cause::bad_input, fmt::format("run {} compared no captures with the twin", parent),
                    "Only a run with 'compare' or 'classify', or an import with a design, has scores to compute again");
    }
    for (const store::CameraEntry& camera : reader.cameras(parent)) derived.cameras[camera.name] = camera.format;
    if (classified) set_up_classifying(derived, reader, design);
    const auto new_design = classified ? std::nullopt : set_up_comparing(derived, reader, design);
    derived.records = records_for(reader, parent, same_calibration, new_design);
    derived.run.kind = "reprocess";
    derived.run.parent = parent;
    derived.run.planned_points = derived.run.points;

    derived.point = [&reader, parent, cameras = derived.cameras](std::int64_t index) {
        const store::Table table = reader.points(parent, index, index + 1);
        RawPoint point;
        for (std::size_t position = 0; position < table.columns.size(); ++position) {
            const store::Column& column = table.columns[position];
            const store::Cell& cell = table.cells[position].at(0);
            if (is_observed(column, table, cameras)) point.cells.emplace_back(column, cell);
            const auto* text = column.role == Role::about ? std::get_if<std::string>(&cell) : nullptr;
            if (text != nullptr && column.name == "kind") point.kind = kind_named(*text);
            if (text != nullptr && column.name == "scene") point.view = parse_view(*text);
            if (text == nullptr || column.name != "sample") continue;
            for (auto& [name, image] : reader.images(parent, index)) {
                if (name == "object") point.view = View{.sample = parse_sample(*text, std::move(image))};
            }
        }
        for (const auto& [camera, format] : cameras)
            point.captures.push_back({camera, format, reader.frames(parent, index, camera)});
        return point;
    };
    return derived;
}

}  // namespace lightbench::daemon::exchange
