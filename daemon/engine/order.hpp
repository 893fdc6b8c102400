#pragma once

#include "daemon/engine/analyst.hpp"
#include "daemon/engine/feed.hpp"

namespace lightbench::daemon {

class FeedRig;

/// A run that has been checked and stored, as the engine takes it.
struct Order {
    store::RunId run = 0;
    std::string client;
    std::shared_ptr<const Plan> plan;
    std::int64_t points_done = 0;
    /// The bench as the run first found it. Empty until then.
    Settings baseline;
    calibration::Records records;
    /// A run that began with thin reliefs goes on with them, whatever its design's default has become.
    twin::ReliefOptics relief_model = twin::ReliefOptics::thick;
    std::optional<Analyst::Comparing> comparing;

    Duration asked;              ///< When its client asked, on the monotonic clock.
    std::shared_ptr<Feed> feed;  ///< Null for a sweep.
    Settings last_request;       ///< Of an adaptive run.
    /// Drives the feed of a calibration run, on a thread of its own.
    std::function<void(FeedRig&)> procedure;
};

}  // namespace lightbench::daemon
