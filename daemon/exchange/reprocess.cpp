#include "daemon/exchange/reprocess.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "daemon/analysis/levels.hpp"
#include "daemon/analysis/sweep_fit.hpp"
#include "daemon/bench/experiment.hpp"
#include "daemon/exchange/own_results.hpp"
#include "daemon/exchange/stored_run.hpp"

namespace lightbench::daemon::exchange {
namespace {

using store::Role;

/// Gives a stored run's points in order, without what was computed from them: that must not outlive a computation which
/// now fails.
class StoredPoints {
public:
    StoredPoints(store::Reader& reader, store::RunId run, std::map<std::string, SensorFormat> cameras,
                 std::vector<std::string> input_images)
        : reader_(reader),
          run_(run),
          cameras_(std::move(cameras)),
          input_images_(std::move(input_images)),
          rejected_(reader.rejections(run)) {}

    Observation operator()(std::int64_t point, store::Columns& columns) {
        if (block_.points.empty() || point > block_.points.back()) read_from(point);
        Observation observation(columns, block_, static_cast<std::size_t>(point - block_.points.at(0)));
        if (const std::string* absent = observation.text(absent_readings, Role::about))
            observation.add_fault(std::string(*absent));
        if (rejected_.contains(point)) observation.put(left_out_column, rejected_.at(point));
        if (!input_images_.empty()) observation.point.images = reader_.images(run_, point);
        std::erase_if(observation.point.images,
                      [&](const auto& image) { return std::ranges::count(input_images_, image.first) == 0; });
        for (const auto& [camera, format] : cameras_)
            observation.captures.push_back({camera, format, reader_.frames(run_, point, camera)});
        return observation;
    }

private:
    void read_from(std::int64_t point) {
        const std::int64_t count = store::points_within(16 << 20, reader_.columns(run_), 4096);
        block_ = reader_.points(run_, point, point + count, 1, store::Arrays::read);
        for (auto index = std::ssize(block_.columns); index-- > 0;) {
            if (!block_.columns[index].derived) continue;
            block_.columns.erase(block_.columns.begin() + index);
            block_.cells.erase(block_.cells.begin() + index);
        }
    }

    store::Reader& reader_;
    store::RunId run_;
    std::map<std::string, SensorFormat> cameras_;
    std::vector<std::string> input_images_;
    store::Rejections rejected_;
    store::Table block_;
};

}  // namespace

DerivedRun plan_reprocessing(store::Reader& reader, const ReprocessRequest& request, twin::Twin& twin) {
    const store::Run parent = run_with_frames(reader, request.run);
    Reprocessing reprocessing{reader,         twin, request.design, request.same_calibration, reader.files(parent.id),
                              {.run = parent}};
    DerivedRun& derived = reprocessing.derived;
    derived.files = reprocessing.files.contents();
    derived.records = records_used_by(reader, parent.id);
    for (const store::CameraEntry& camera : reader.cameras(parent.id)) derived.cameras[camera.name] = camera.format;

    const bool is_scored = std::ranges::any_of(experiment_kinds(), [&](const ExperimentKind& kind) {
        return kind.reprocess != nullptr && kind.reprocess(reprocessing);
    });
    for (const auto& [camera, format] : derived.cameras)
        derived.analyses.insert(derived.analyses.begin(), make_levels(camera, format, is_scored));
    const bool has_results = add_own_results(reader, derived, request.results);
    if (!is_scored && (request.design || !has_results)) {
        throw Error(Cause::bad_input,
                    fmt::format("run {} compared no captures with the twin, so it has {}", parent.id,
                                request.design ? "no use for a design" : "nothing to compute again"),
                    "Only a run with 'compare' or 'classify', or an import with a design, has scores. "
                    "--results adds results of your own to any run");
    }

    derived.run.bench[frames_key] = origin_of_frames(parent);
    derived.run.kind = "reprocess";
    derived.run.parent = parent.id;
    derived.run.planned_points = parent.points;
    derived.observe = StoredPoints(reader, parent.id, derived.cameras, reprocessing.input_images);
    return std::move(derived);
}

}  // namespace lightbench::daemon::exchange
