#pragma once

#include "daemon/plan/plan.hpp"

namespace lightbench::daemon {

/// What a flight starts with one call: a detector's channels, or a parameter that can only be read.
struct Probe {
    /// A time from the call, and its standard uncertainty.
    struct Offset {
        Duration time;
        Duration error;
    };

    /// The middle of a measurement whose call took `taken`, where the quickest of its kind took `quickest`.
    Offset middle(Duration taken, Duration quickest) const;

    const Instrument* instrument = nullptr;
    std::vector<std::size_t> detectors;  ///< Among the plan's.
    const Parameter* reading = nullptr;
    Acquisition acquisition;
    Duration expected;                 ///< Of the call.
    std::optional<Duration> exposure;  ///< Where one can be set.
    std::optional<Offset> delay;       ///< As calibrated: how much later the middle is than it would seem.
};

calibration::Subject delay_subject(const Instrument& detector);

/// Whether a flight has to read this one of a plan's `readings` at each point.
inline bool may_vary_in_flight(const Parameter& reading) { return !reading.write; }

/// `values` has each exposure's setting, by index. Refuses one that is automatic.
std::vector<Probe> probes_for(const Plan& plan, const Step& step, const std::vector<Value>& values);

}  // namespace lightbench::daemon
