#include "daemon/plan/flight/probe.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace lightbench::daemon {
namespace {

/// A guess, which the first flight corrects.
constexpr Duration time_a_reading = 4_ms;

std::optional<Duration> exposure_of(const Plan& plan, const Detector& detector, const std::vector<Value>& values) {
    const Parameter* exposure =
        detector.format ? plan.bench.catalog.find(detector.instrument, Parameter::Role::exposure) : detector.exposure;
    if (exposure == nullptr) return std::nullopt;
    if (const auto* seconds = std::get_if<double>(&values[exposure->index])) return Duration::from_si(*seconds);
    throw Error(Cause::bad_input, "a fly scan cannot wait while " + exposure->name + " is searched for",
                "Set it to a time in the plan");
}

}  // namespace

Probe::Offset Probe::middle(Duration taken, Duration quickest) const {
    const auto calls = static_cast<double>(acquisition.average + acquisition.lag);
    Offset offset{taken / 2, quickest / calls / std::sqrt(12.0)};
    if (exposure) {
        // It is taken to begin at once, and could in truth lie anywhere in the call.
        const Duration open = std::min(*exposure, quickest / calls);
        offset = {taken / calls * (acquisition.average - 1) / 2 + open / 2,
                  (quickest / calls - open) * std::numbers::inv_sqrt3};
    }
    if (delay) offset = {offset.time + delay->time, delay->error};
    // A call that was held up may have been so before the measurement or after it.
    offset.error = 1_s * std::hypot(offset.error.si(), (taken - quickest).si() * std::numbers::inv_sqrt3);
    return offset;
}

calibration::Subject delay_subject(const Instrument& detector) { return {"delay", detector.name()}; }

std::vector<Probe> probes_for(const Plan& plan, const Step& step, const std::vector<Value>& values) {
    std::vector<Probe> probes;
    for (std::size_t index = 0; index < plan.detectors.size(); ++index) {
        const Detector& detector = *plan.detectors[index];
        const std::optional<Duration> exposure = exposure_of(plan, detector, values);
        // Channels that are asked for at the same moment share one measurement.
        auto probe = std::ranges::find_if(probes, [&](const Probe& other) {
            return other.instrument == detector.instrument && other.exposure == exposure;
        });
        if (probe == probes.end()) {
            const int lag = detector.instrument == step.lagging ? step.lag : 0;
            probe = probes.insert(probe, {.instrument = detector.instrument,
                                          .acquisition = {step.average, lag},
                                          .expected = detector.cost(step.average + lag, values).time,
                                          .exposure = exposure});
            if (const calibration::Record* record =
                    calibration::find(plan.records, delay_subject(*detector.instrument)))
                probe->delay = {1_s * record->values.at("delay"), 1_s * record->values.at("delay_error")};
        }
        probe->detectors.push_back(index);
    }
    for (const Parameter* reading : plan.readings) {
        if (may_vary_in_flight(*reading))
            probes.push_back({.instrument = reading->instrument, .reading = reading, .expected = time_a_reading});
    }
    return probes;
}

}  // namespace lightbench::daemon
