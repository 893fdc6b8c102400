#pragma once

#include "daemon/bench/bench.hpp"
#include "drivers/checkup/doctor.hpp"

namespace lightbench::daemon {

/// Moves each axis a little and back, one at a time, within its limits and clear of the keep-out zones.
Task<std::vector<drivers::Finding>> try_small_moves(Bench& bench);

}  // namespace lightbench::daemon
