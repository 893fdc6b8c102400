#pragma once

#include <cmath>

#include "common/units.hpp"

namespace lightbench::virtual_bench {

/// The source's spectrum, from 0 to 1. A supercontinuum is weak in the blue.
inline double supercontinuum(Length wavelength) { return 0.5 + 0.5 * std::tanh((wavelength - 440_nm) / 60_nm); }

}  // namespace lightbench::virtual_bench
