#pragma once

#include "daemon/bench/bench.hpp"

namespace lightbench::daemon {

/// Refuses a selector, camera or parameter whose name means something else in a plan or among a point's values, where
/// one of the two would hide the other.
void refuse_clashing_names(const Bench& bench);

}  // namespace lightbench::daemon
