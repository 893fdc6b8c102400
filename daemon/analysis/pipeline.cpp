#include "daemon/analysis/pipeline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "daemon/analysis/levels.hpp"
#include "drivers/task.hpp"

namespace lightbench::daemon {
namespace {

void run(const Analyses& analyses, Observation& observation) {
    for (const auto& analysis : analyses) {
        try {
            analysis->compute(observation);
        } catch (...) {
            observation.add_fault(to_error(std::current_exception()).what());
        }
    }
}

Duration time_of(const Analyses& analyses, const Observation& observation) {
    Duration time;
    for (const auto& analysis : analyses) time += analysis->cost(observation).time;
    return time;
}

/// The camera's name, and then its settings but for the exposure. Dark frames hold only under the same ones.
std::string state_of(const std::string& camera, const Observation& observation) {
    std::string state = camera + " ";
    for (const auto& [column, cell] : observation.values()) {
        if (column.role != store::Role::asked || !column.name.starts_with(camera + ".") ||
            column.name == camera + ".exposure")
            continue;
        const auto* number = std::get_if<double>(&cell);
        state += fmt::format("{}={} ", column.name,
                             number != nullptr ? fmt::format("{}", *number) : std::get<std::string>(cell));
    }
    return state;
}

}  // namespace

Pipeline::Pipeline(const Analyses& analyses) {
    std::set<std::string> late;
    const auto comes_late = [&](const std::string& name) {
        return late.contains(name) || late.contains(name.substr(0, name.find('@')));
    };
    for (const auto& analysis : analyses) {
        const std::vector<std::string> inputs = analysis->inputs();
        if (!analysis->is_sequential() && std::ranges::none_of(inputs, comes_late)) {
            concurrent_.push_back(analysis);
            continue;
        }
        sequential_.push_back(analysis);
        std::ranges::copy(inputs, std::back_inserter(read_in_sequence_));
        for (const store::Column& output : analysis->outputs()) late.insert(output.name);
    }
}

void Pipeline::recall(store::Reader& reader, store::RunId run) {
    std::int64_t last_dark = -1;
    for (const auto& [point, kind] : reader.cells(run, "kind", store::Role::about)) {
        if (kind == store::Cell(std::string(name_of(PointKind::dark)))) last_dark = point;
    }
    if (last_dark >= 0) {
        store::Columns columns;
        Observation dark(columns, reader.points(run, last_dark, last_dark + 1), 0);
        for (const store::CameraEntry& camera : reader.cameras(run))
            dark.captures.push_back({camera.name, camera.format, reader.frames(run, last_dark, camera.name)});
        admit(dark);
    }
    for (const auto& analysis : sequential_) analysis->recall(reader, run);
}

void Pipeline::remember_dark(const Capture& capture) {
    Darks& darks = darks_[capture.camera];
    darks.latest = capture.frames;
    darks.levels.add(capture.frames.front().exposure, levels_over(capture.frames, capture.format).mean);
}

void Pipeline::admit(Observation& observation) {
    for (Capture& capture : observation.captures) {
        const bool is_dark = observation.kind == PointKind::dark;
        if (capture.frames.empty() || (darks_.empty() && !is_dark)) continue;
        const std::string state = state_of(capture.camera, observation);
        const auto is_of_another_state = [&](const auto& entry) {
            return entry.first.starts_with(capture.camera + " ") && entry.first != state;
        };
        if (is_dark) {
            std::erase_if(darks_, is_of_another_state);
            remember_dark({state, capture.format, capture.frames});
        }
        const auto level = observation.number(dark_level_name(capture.camera), store::Role::about);
        const auto found = darks_.find(state);
        if (found == darks_.end()) {
            if (std::ranges::none_of(darks_, is_of_another_state)) continue;
            capture.dark_level = level;
            if (!level) observation.add_fault(capture.camera + ": its dark frame was taken with other settings");
            continue;
        }
        capture.dark = found->second.latest;
        const Duration exposure = capture.frames.front().exposure;
        if (!calibration::same_exposure(capture.dark.front().exposure, exposure)) capture.dark_level = level;
        if (!capture.dark_level) capture.dark_level = found->second.levels.at(exposure);
    }
}

void Pipeline::compute(Observation& observation) const {
    run(concurrent_, observation);
    std::erase_if(observation.captures,
                  [&](const Capture& capture) { return std::ranges::count(read_in_sequence_, capture.camera) == 0; });
}

void Pipeline::conclude(Observation& observation) const { run(sequential_, observation); }

Duration Pipeline::time_to_compute(const Observation& observation) const { return time_of(concurrent_, observation); }

Duration Pipeline::time_to_conclude(const Observation& observation) const { return time_of(sequential_, observation); }

}  // namespace lightbench::daemon
