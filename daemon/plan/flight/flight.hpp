#pragma once

#include "daemon/plan/pacer.hpp"
#include "daemon/plan/plan.hpp"

namespace lightbench::daemon {

/// Takes the points of `series` while its motor keeps moving. Refuses, at `blamed`, what cannot be flown.
std::shared_ptr<const Pacer> make_flight(const Plan& plan, const Series& series, const yaml::Node& blamed);

/// Likewise for the range of the plan's sweep that says `fly: true`. Null if none does.
std::shared_ptr<const Pacer> flight_in_sweep(const Plan& plan);

/// Refuses, at `blamed`, a range that no plan could fly.
void require_flyable(const Series& series, const yaml::Node& blamed);

/// A motor's usual speed. `values` has each parameter's setting, by index.
double speed_of(const Catalog& catalog, const Parameter& axis, const std::vector<Value>& values);

}  // namespace lightbench::daemon
