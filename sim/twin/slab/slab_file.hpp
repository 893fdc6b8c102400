#pragma once

#include "common/yaml.hpp"
#include "sim/twin/design.hpp"

namespace lightbench::twin {

/// The slab of a design file whose planes are already in `design`. Refuses planes that a slab cannot have.
Slab read_slab(const yaml::Node& root, const Design& design);

/// The value of the key `slab`.
std::string slab_entry(const Slab& slab);

}  // namespace lightbench::twin
