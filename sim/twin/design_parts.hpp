// The lengths, materials, polarizing parts and regions of a design file.
#pragma once

#include "common/yaml.hpp"
#include "sim/twin/design.hpp"

namespace lightbench::twin {

Length positive_length(const yaml::Node& node);
/// The key `offset` of a plane. Zero where it is left out.
Offset read_offset(const yaml::Node& plane);
Material read_material(const yaml::Node& node);
/// From 0 to 100 %.
Fraction read_share(const yaml::Node& node);
Polarization read_polarization(const yaml::Node& node);
/// No value if this entry of the stack is something else.
std::optional<Plate> read_plate(const yaml::Node& entry, int after);
std::vector<Region> read_regions(const yaml::Node& node, const OutputPlane& output);

/// In units that scripts can count on, whatever the size.
std::string written(Length length, Length unit = 1_um);
/// With the comma before it. Nothing where it is zero.
std::string offset_entry(const Offset& offset);
std::string yaml_quoted(std::string_view name);
std::string text_of(const Polarization& polarization);
/// These give whole lines: of the plates that have `after` entries before them, and of the key `regions`.
std::string plate_lines(const Design& design, int after);
std::string region_lines(const Design& design);

}  // namespace lightbench::twin
