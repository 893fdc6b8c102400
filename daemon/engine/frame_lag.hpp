#pragma once

#include "calibration/adjustments.hpp"
#include "daemon/engine/calibrations.hpp"

namespace lightbench::daemon {

/// The stale frames that `camera` gives after a change, by the calibration in force in the store at `folder`.
inline int calibrated_lag(const std::filesystem::path& folder, const Bench& bench, const Instrument& camera) {
    if (!bench.path || bench.path->camera != &camera) return 0;
    store::Reader reader(folder);
    return calibration::frame_lag(records_in_force(reader, bench.path->conditions, false));
}

}  // namespace lightbench::daemon
