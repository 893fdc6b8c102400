#pragma once

#include "daemon/bench/instrument.hpp"

namespace lightbench::daemon {

inline constexpr int most_exposure_tries = 12;
/// Those among which an automatic exposure is sought.
drivers::Range<Duration> automatic_exposures(const Instrument& camera);

/// Takes `count` frames at the camera's exposure. If that is automatic, the search starts from `guess` and leaves its
/// answer there; without `search`, the guess is used as it is. Only the `region` of each frame is judged and returned.
Task<std::vector<Frame>> expose(Instrument& camera, int count, Duration& guess, bool search, int lag = 0,
                                std::optional<SensorFormat> region = {});

/// One measurement of an array detector at its exposure, with one channel's values after another's.
Task<std::vector<double>> acquire(Instrument& detector);

}  // namespace lightbench::daemon
