#pragma once

#include "daemon/bench/catalog.hpp"

namespace lightbench::daemon {

/// Refuses a selector, camera or parameter whose name means something else in a plan or among a point's values, where
/// one of the two would hide the other. `bench` is the file that the catalog was made from.
void refuse_clashing_names(const yaml::Node& bench, const Catalog& catalog);

}  // namespace lightbench::daemon
