#include "daemon/analysis/pipeline.hpp"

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
    for (const store::CameraEntry& camera : reader.cameras(run)) {
        if (last_dark >= 0) remember_dark({camera.name, camera.format, reader.frames(run, last_dark, camera.name)});
    }
    for (const auto& analysis : sequential_) analysis->recall(reader, run);
}

void Pipeline::remember_dark(const Capture& capture) {
    if (capture.frames.empty()) return;
    Darks& darks = darks_[capture.camera];
    darks.latest = capture.frames;
    darks.levels.add(capture.frames.front().exposure, levels_over(capture.frames, capture.format).mean);
}

void Pipeline::admit(Observation& observation) {
    for (Capture& capture : observation.captures) {
        if (observation.kind == PointKind::dark) remember_dark(capture);
        const auto found = darks_.find(capture.camera);
        if (found == darks_.end() || capture.frames.empty()) continue;
        capture.dark = found->second.latest;
        const Duration exposure = capture.frames.front().exposure;
        if (!calibration::same_exposure(capture.dark.front().exposure, exposure))
            capture.dark_level = observation.number(dark_level_name(capture.camera), store::Role::about);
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
