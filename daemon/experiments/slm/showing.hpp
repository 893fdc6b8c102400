#pragma once

#include "daemon/experiments/slm/setup.hpp"

namespace lightbench::daemon::slm {

/// The part of a plan that has this `slm` key.
std::shared_ptr<PlanPart> join_showing(const Setup& setup, Plan& plan, const yaml::Node& key);

}  // namespace lightbench::daemon::slm
