// The apertures, lenses, masks and objective of a design file.
#pragma once

#include "common/yaml.hpp"
#include "sim/twin/design.hpp"

namespace lightbench::twin {

/// As a design file writes them, in the order of `Element::Kind`.
inline constexpr std::array element_names{"aperture", "lens", "mask"};

/// No value if this entry of the stack is something else.
std::optional<Element> read_element(const yaml::Node& entry, int after);
Microscope read_microscope(const yaml::Node& node);

/// The lines of the elements that have `after` entries before them. It adds their masks to `files`.
std::string element_lines(const Design& design, int after, const std::string& stem, FileSet::Contents& files);
/// With the comma before it. Nothing where there is none.
std::string objective_entry(const Design& design);

}  // namespace lightbench::twin
