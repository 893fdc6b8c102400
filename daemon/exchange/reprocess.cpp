#include "daemon/exchange/reprocess.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "daemon/analysis/levels.hpp"
#include "daemon/bench/experiment.hpp"
#include "daemon/exchange/stored_run.hpp"

namespace lightbench::daemon::exchange {
namespace {

using store::Role;

/// Whether the bench gave it. The rest was computed from frames, and must not outlive a computation that now fails.
bool is_observed(const store::Column& column, const store::Table& table,
                 const std::map<std::string, SensorFormat>& cameras) {
    if (column.role == Role::about)
        return std::ranges::count(std::array{"reference", "fault", "classes"}, column.name) == 0;
    if (column.role == Role::asked || table.find(column.name, Role::asked) != nullptr) return true;
    const std::string name = column.name.substr(0, column.name.find('@'));
    const auto dot = name.find('.');
    return dot != std::string::npos && !(cameras.contains(name.substr(0, dot)) && name.ends_with(".rate"));
}

/// A stored point, without what was computed from it.
Observation observation_at(store::Reader& reader, store::RunId run, std::int64_t point, store::Columns& columns,
                           const std::map<std::string, SensorFormat>& cameras, const std::vector<std::string>& images) {
    store::Table table = reader.points(run, point, point + 1);
    for (std::size_t index = table.columns.size(); index-- > 0;) {
        if (is_observed(table.columns[index], table, cameras)) continue;
        table.columns.erase(table.columns.begin() + static_cast<std::ptrdiff_t>(index));
        table.cells.erase(table.cells.begin() + static_cast<std::ptrdiff_t>(index));
    }
    Observation observation(columns, table, 0);
    if (const std::string* absent = observation.text(absent_readings, Role::about))
        observation.add_fault(std::string(*absent));
    if (!images.empty()) observation.point.images = reader.images(run, point);
    std::erase_if(observation.point.images,
                  [&](const auto& image) { return std::ranges::count(images, image.first) == 0; });
    for (const auto& [camera, format] : cameras)
        observation.captures.push_back({camera, format, reader.frames(run, point, camera)});
    return observation;
}

}  // namespace

DerivedRun plan_reprocessing(store::Reader& reader, store::RunId run, const std::optional<File>& design,
                             bool same_calibration, twin::Twin& twin) {
    const store::Run parent = run_with_frames(reader, run);
    Reprocessing reprocessing{reader, twin, design, same_calibration, reader.files(parent.id), {.run = parent}};
    DerivedRun& derived = reprocessing.derived;
    derived.files = reprocessing.files.contents();
    derived.records = records_used_by(reader, parent.id);
    for (const store::CameraEntry& camera : reader.cameras(parent.id)) derived.cameras[camera.name] = camera.format;

    const bool is_scored = std::ranges::any_of(experiment_kinds(), [&](const ExperimentKind& kind) {
        return kind.reprocess != nullptr && kind.reprocess(reprocessing);
    });
    if (!is_scored) {
        throw Error(Cause::bad_input, fmt::format("run {} compared no captures with the twin", parent.id),
                    "Only a run with 'compare' or 'classify', or an import with a design, has scores to compute again");
    }
    for (const auto& [camera, format] : derived.cameras)
        derived.analyses.insert(derived.analyses.begin(), make_levels(camera, format, is_scored));

    derived.run.bench[frames_key] = origin_of_frames(parent);
    derived.run.kind = "reprocess";
    derived.run.parent = parent.id;
    derived.run.planned_points = parent.points;
    derived.observe = [&reader, id = parent.id, cameras = derived.cameras, images = reprocessing.input_images](
                          std::int64_t point, store::Columns& columns) {
        return observation_at(reader, id, point, columns, cameras, images);
    };
    return std::move(derived);
}

}  // namespace lightbench::daemon::exchange
