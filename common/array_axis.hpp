#pragma once

#include <string>
#include <vector>

#include "common/units.hpp"

namespace lightbench {

/// What the values of a spectrum or a trace lie along, such as "wavelength" or "time".
struct ArrayAxis {
    std::string name;
    Dimension dimension = Dimension::number;
    std::vector<double> values;  ///< In SI units, one for each of the array's.

    bool operator==(const ArrayAxis&) const = default;
};

}  // namespace lightbench
