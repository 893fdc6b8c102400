// The lengths and angles of a design that can move, each by a name such as "gap2", "layer1.x" or "plate1.angle".
#pragma once

#include <map>

#include "sim/twin/design.hpp"

namespace lightbench::twin {

struct GeometryTerm {
    std::string name;
    Dimension dimension;
    double value;  ///< In SI units.
};

std::vector<GeometryTerm> geometry_of(const Design& design);

/// Refuses a name that the design does not have, with the nearest.
GeometryTerm geometry_term(const Design& design, const std::string& name);

/// The design with each change, in SI units, added to the term of its name.
Design moved(Design design, const std::map<std::string, double>& changes);

}  // namespace lightbench::twin
