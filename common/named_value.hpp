#pragma once

#include "common/units.hpp"

namespace lightbench {

/// As `format_si`, for a value whose name tells whether it is a wavelength: a stage is at 1.5 um, and a line at 1550
/// nm.
std::string format_named(std::string_view name, double value, Dimension dimension);

}  // namespace lightbench
