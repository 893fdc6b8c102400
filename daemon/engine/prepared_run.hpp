#pragma once

#include "daemon/engine/step_source.hpp"

namespace lightbench::daemon {

/// A run that has been checked and stored, as the engine takes it.
struct PreparedRun {
    store::RunId run = 0;
    std::string client;
    std::shared_ptr<const Plan> plan;
    std::int64_t points_done = 0;
    /// The bench as the run first found it. Empty until then.
    Settings baseline;
    /// Those that it uses. A calibration run adds the ones that it makes.
    calibration::Records records;

    Duration asked;              ///< When its client asked, on the monotonic clock.
    std::shared_ptr<Feed> feed;  ///< Null for a sweep.
    Settings last_request;       ///< Of an adaptive run.
    Procedure procedure;         ///< Fills the feed of a calibration run.
};

}  // namespace lightbench::daemon
