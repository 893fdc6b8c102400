// The materials, polarizing parts and regions of a design file.
#pragma once

#include "common/yaml.hpp"
#include "sim/twin/design.hpp"

namespace lightbench::twin {

Material read_material(const yaml::Node& node);
/// From 0 to 100 %.
Fraction read_share(const yaml::Node& node);
Polarization read_polarization(const yaml::Node& node);
/// No value if this entry of the stack is something else.
std::optional<Plate> read_plate(const yaml::Node& entry, int after);
std::vector<Region> read_regions(const yaml::Node& node, const OutputPlane& output);

std::string text_of(const Polarization& polarization);
/// These give whole lines: of the plates that have `after` entries before them, and of the key `regions`.
std::string plate_lines(const Design& design, int after);
std::string region_lines(const Design& design);

}  // namespace lightbench::twin
