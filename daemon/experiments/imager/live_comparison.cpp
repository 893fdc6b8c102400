#include "daemon/experiments/imager/live_comparison.hpp"

#include "calibration/camera_region.hpp"
#include "daemon/bench/commands.hpp"
#include "daemon/engine/calibrations.hpp"
#include "daemon/engine/preparation.hpp"
#include "daemon/experiments/imager/comparing.hpp"
#include "daemon/experiments/optics/optics.hpp"
#include "daemon/store/database.hpp"

namespace lightbench::daemon {

LiveScores scores_of(const store::Table& point, store::NamedImages images) {
    LiveScores live{.images = std::move(images)};
    for (std::size_t index = 0; index < point.columns.size(); ++index) {
        const auto* score = std::get_if<double>(&point.cells[index].at(0));
        if (score != nullptr && point.columns[index].role == store::Role::result)
            live.scores.emplace_back(point.columns[index].name, *score);
    }
    return live;
}

LiveComparison::Calibrated LiveComparison::calibrated(const Facilities& facilities, store::Reader& reader) {
    const OpticalPath& path = optics_of(facilities.bench).path;
    std::string key = store::guarded(reader.folder(), [&] {
        return reader.database().execAndGet("SELECT max(calibration) FROM calibrations").getString();
    });
    if (const Parameter* gain = facilities.bench.catalog.find(path.camera, Parameter::Role::gain);
        gain != nullptr && gain->read)
        key += " " + gain->format(facilities.loop.wait(read_parameter(*gain)));
    const std::lock_guard lock(mutex_);
    if (!calibrated_.comparison || calibrated_for_ != key) {
        const calibration::Conditions now = present_conditions(facilities);
        const calibration::Records records = records_in_force(reader, now);
        calibration::Optics optics = path.optics;
        optics.sensor = calibration::region_of(optics.sensor, records);
        calibrated_ = {now, records, make_comparison(path.camera->name(), std::move(optics), records, facilities.twin)};
        calibrated_for_ = key;
    }
    return calibrated_;
}

LiveScores LiveComparison::compare(const Facilities& facilities, const Frame& frame, const Settings& given) {
    const OpticalPath& path = optics_of(facilities.bench).path;
    Settings settings = given;
    std::vector needed_values{path.object, path.direction, path.device, path.wavelength, path.amplitude};
    for (const Tie& tie : path.ties) needed_values.push_back(tie.axis);
    for (const Parameter* parameter : needed_values) {
        if (parameter == nullptr || find_value(settings, parameter) != nullptr) continue;
        Value value = facilities.loop.wait(read_parameter(*parameter));
        if (value == Value()) {
            throw Error(Cause::bad_input, "the twin needs to know " + parameter->name + ", and the bench cannot tell",
                        "Set it");
        }
        settings.push_back({parameter, std::move(value)});
    }
    const calibration::Scene scene = path.scene(settings);
    if (!scene.device_in) throw Error(Cause::bad_input, "the device is out of the beam", "Put it in to compare");

    store::Columns columns;
    Observation observation(columns);
    observation.put(scene_column, to_text({scene}));
    store::Reader reader(facilities.store.folder());
    const auto [conditions, records, comparison] = calibrated(facilities, reader);
    const SensorFormat region = calibration::region_of(path.optics.sensor, records);
    observation.captures.push_back(
        {path.camera->name(), region, {calibration::cropped(frame, path.optics.sensor, region)}});
    const std::vector<calibration::Subject> needed = comparison->calibrations_for(observation);
    require_all(reader, records, {needed.begin(), needed.end()}, conditions);
    comparison->compute(observation);

    store::Table point{.columns = columns.from(0)};
    for (store::Cell& cell : observation.point.cells) point.cells.push_back({std::move(cell)});
    return scores_of(point, std::move(observation.point.images));
}

}  // namespace lightbench::daemon
