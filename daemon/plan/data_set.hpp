#pragma once

#include "daemon/bench/parameter.hpp"

namespace lightbench::daemon {

/// The pictures of a data set, each with its label, for a projector's `pattern`.
std::vector<Value> pictures_in(const yaml::Node& node, const Parameter& pattern);

}  // namespace lightbench::daemon
