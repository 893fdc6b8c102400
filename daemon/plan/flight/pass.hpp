#pragma once

#include "daemon/plan/flight/probe.hpp"
#include "daemon/plan/pacer.hpp"

namespace lightbench::daemon {

/// One move of a motor, from where it stands, with a reading as it goes by each place.
struct Pass {
    const Parameter* axis = nullptr;
    std::vector<double> places;
    double spacing = 0;  ///< Negative on the way down.
    double end = 0;
    double speed = 0;  ///< As it is commanded.
    std::vector<Probe> probes;
};

struct PassOutcome {
    std::size_t delivered = 0;  ///< Fewer than its places where it missed one. The axis has then been halted.
    double mean_speed = 0;      ///< As it was found.
    Duration usual_point;       ///< How long the probes took together; zero if they never did.
};

/// A reading counts only if it is nearer to its place than to any other.
Task<PassOutcome> fly(Bench& bench, const Plan& plan, Pass pass, Pacer::Deliver deliver);

}  // namespace lightbench::daemon
