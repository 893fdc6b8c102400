#include "daemon/plan/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "daemon/analysis/levels.hpp"
#include "daemon/analysis/results.hpp"
#include "daemon/plan/backlash.hpp"
#include "daemon/plan/pacer.hpp"
#include "daemon/plan/steps.hpp"

namespace lightbench::daemon {
namespace {

/// Occupies a worker for as long as ideal detectors ask.
class StandIn final : public Analysis {
public:
    explicit StandIn(Duration time) : time_(time) {}

    std::vector<std::string> inputs() const override { return {}; }
    std::vector<store::Column> outputs() const override { return {}; }
    void compute(Observation&) override { std::this_thread::sleep_for(std::chrono::duration<double>(time_.si())); }
    Cost cost(const Observation&) const override { return {time_}; }

private:
    Duration time_;
};

}  // namespace

bool Plan::names(const Parameter* parameter) const {
    return find_value(fixed, parameter) != nullptr ||
           std::ranges::any_of(sweep.entries(), [&](const Sweep::Entry& entry) {
               return std::ranges::any_of(entry.series,
                                          [&](const Series& series) { return &series.parameter() == parameter; });
           });
}

void Plan::set_by_default(const Parameter* parameter, Value value) {
    if (parameter != nullptr && !names(parameter)) fixed.push_back({parameter, std::move(value)});
}

void Plan::measure(const Detector& detector) {
    if (std::ranges::count(detectors, &detector) == 0) detectors.push_back(&detector);
    if (detector.exposure != nullptr && std::ranges::count(readings, detector.exposure) == 0)
        readings.push_back(detector.exposure);
}

void Plan::crop(Instrument& camera, const SensorFormat& region) {
    const Detector& whole = bench.detector(camera);
    if (region == whole.format) return;
    std::ranges::replace(detectors, &whole,
                         own_detectors.emplace_back(detector_of_region(bench.catalog, camera, region)).get());
    // A burst of patterns takes its frames straight from the camera.
    if (pacer && std::ranges::count(pacer->paced, Parameter::Role::picture, &Parameter::role) > 0) pacer.reset();
}

InstrumentSet Plan::bystanders() const {
    InstrumentSet idle = passive_instruments(bench.catalog, bench.logged);
    for (const Parameter& parameter : bench.catalog.all()) {
        if (names(&parameter)) idle.erase(parameter.instrument);
    }
    for (const Parameter* parameter : readings) idle.erase(parameter->instrument);
    for (const Detector* detector : detectors) idle.erase(detector->instrument);
    for (const StableWait& wait : stable) {
        idle.erase(wait.reading->instrument);
        if (const auto* target = std::get_if<const Parameter*>(&wait.near)) idle.erase((*target)->instrument);
    }
    return idle;
}

bool Plan::uses(const calibration::Subject& subject) const {
    for (const auto& part : parts) {
        if (const auto answer = part->uses(subject)) return *answer;
    }
    return false;
}

void Plan::start(const RunStart& run) {
    for (const Detector* detector : detectors) {
        if (detector->format)
            analyses.push_back(make_levels(detector->name(), *detector->format, has_dark_calibration));
        if (detector->analysis_time > 0_s) analyses.push_back(std::make_shared<StandIn>(detector->analysis_time));
    }
    for (const auto& part : parts) {
        try {
            std::ranges::move(part->start(run), std::back_inserter(analyses));
        } catch (const Error& error) {
            throw error.at(part->place);
        }
    }
    if (!results) return;
    RunLayout so_far = layout();
    std::ranges::move(read_results(*results, so_far), std::back_inserter(analyses));
}

RunLayout Plan::layout() const {
    RunLayout layout{.has_darks = interleaving.dark_every > 0, .has_references = interleaving.reference_every > 0};
    const auto add = [&](const Parameter& parameter, store::Role role) {
        if (layout.find(parameter.name, role) == nullptr)
            layout.columns.push_back({parameter.name, role, parameter.dimension});
        if (!parameter.numeric) layout.texts.insert(parameter.name);
    };
    Settings first = settings_at(*this, Sweep::Coordinates(sweep.entries().size()));
    for (const Assignment& setting : bench.catalog.expanded(std::move(first))) {
        for (const store::Role role : {store::Role::asked, store::Role::result}) add(*setting.parameter, role);
    }
    for (const Parameter* parameter : readings) add(*parameter, store::Role::result);
    for (const Detector* detector : detectors) {
        if (detector->format) layout.cameras[detector->name()] = *detector->format;
        if (detector->column) layout.columns.push_back(*detector->column);
        if (detector->column && average > 1) layout.columns.push_back(detector->error_column());
    }
    if (pacer) std::ranges::copy(pacer->columns, std::back_inserter(layout.columns));
    if (snaked != nullptr) {
        const store::Column error = error_column(snaked->parameter());
        if (layout.find(error.name, error.role) == nullptr) layout.columns.push_back(error);
    }
    for (const auto& analysis : analyses) layout.add(*analysis);
    layout.axes = sweep.axes();
    for (const Assignment& change : reference_settings) layout.set_by_references.push_back(change.parameter->name);
    return layout;
}

void Plan::require_as_calibrated(const Settings& settings) const {
    for (const auto& [parameter, then] : calibrated_values) {
        const Value* value = find_value(settings, parameter);
        if (value == nullptr || parameter->format(*value) == then) continue;
        const std::string_view noun = std::string_view(parameter->name).substr(parameter->name.find('.') + 1);
        throw Error(Cause::calibration,
                    fmt::format("the run's calibrations hold for {} = {}, not {}", parameter->name, then,
                                parameter->format(*value)),
                    fmt::format("Set the {0} back, or make a run for each {0}", noun));
    }
}

}  // namespace lightbench::daemon
