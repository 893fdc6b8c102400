#pragma once

#include "daemon/analysis/layout.hpp"

namespace lightbench::daemon {

/// The keys that begin a result, such as "spot".
std::vector<std::string> result_kinds();

/// The analyses that a `results` map asks for, in its order. Each one's outputs are added to `layout`, so that later
/// ones can use them. Whatever cannot be computed is refused at its line.
Analyses read_results(const yaml::Node& results, RunLayout& layout);

/// Likewise for several maps, oldest first. An entry replaces an earlier one of its name, and an empty one removes it.
Analyses read_revised_results(const std::vector<yaml::Node>& maps, RunLayout& layout);

}  // namespace lightbench::daemon
