#pragma once

#include <span>

#include "sim/twin/fit/fit.hpp"

namespace lightbench::twin {

/// Chooses the captures on which a fit is tested, for users who have not chosen them.
///
/// It holds out a whole object and a whole wavelength, as far as enough captures are left in each mounting. Every plane
/// of a focal stack is fitted, so that each gets its distance; a free input is tested on one of five or more.
void hold_out(const Design& design, std::span<Capture> captures, const FitOptions& options);

}  // namespace lightbench::twin
