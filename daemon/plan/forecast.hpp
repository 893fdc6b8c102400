#pragma once

#include "daemon/plan/plan.hpp"

namespace lightbench::daemon {

struct Forecast {
    std::int64_t points = 0;
    Duration duration;
    DataSize disk;
    bool needs_operator = false;
    std::vector<std::string> warnings;
};

/// Goes through a plan without moving anything, from the bench's `present` settings. Refuses one that would pass a
/// limit, enter a keep-out zone or move an axis that is not homed.
Forecast rehearse(const Plan& plan, const Settings& present, std::int64_t first_point = 0);

/// Each different scene that the plan compares or takes as a reference, apart from their objects.
std::vector<calibration::Scene> scenes_of(const Plan& plan);

/// Calls `visit` with each different sample that the plan classifies.
void for_each_sample(const Plan& plan, const std::function<void(const calibration::Sample&)>& visit);

}  // namespace lightbench::daemon
