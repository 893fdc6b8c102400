#pragma once

#include "daemon/plan/pacer.hpp"

namespace lightbench::daemon {

/// Has a projector play a plan's patterns and trigger its camera. Null unless the two are wired, and the plan needs
/// nothing else at each point.
std::shared_ptr<const Pacer> pattern_pacer(const Plan& plan);

}  // namespace lightbench::daemon
