#pragma once

#include "daemon/plan/plan.hpp"

namespace lightbench::daemon {

struct Forecast {
    std::int64_t points = 0;
    Duration duration;
    DataSize disk;
    bool needs_operator = false;
    std::vector<std::string> warnings;
    std::string pace;  ///< What takes most of the time, in words.
};

/// Goes through a plan without moving anything, from the bench's `present` settings. Refuses one that would pass a
/// limit, enter a keep-out zone or move an axis that is not homed.
Forecast rehearse(const Plan& plan, const Settings& present, std::int64_t first_point = 0);

/// Likewise refuses one step.
void rehearse(const Plan& plan, const Settings& present, const Step& step);

/// Calls `visit` with the settings of one point for each combination of the sweep's entries that matter.
void for_each_variant(const Plan& plan, const PlanPart::Variety& variety,
                      const std::function<void(const Settings&)>& visit);

}  // namespace lightbench::daemon
