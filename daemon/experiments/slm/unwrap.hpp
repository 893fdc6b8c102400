#pragma once

#include "daemon/experiments/slm/findings.hpp"

namespace lightbench::daemon::slm {

/// Takes a beam whose phase is known only within a wave, and is noise where it is dark. Gives it the smooth wavefront
/// whose slopes match best, and a smooth amplitude.
void unwrap(const CoarseGrid& grid, Findings& findings);

/// The rms difference of two beams' phases, in radians, over the area that the first one lights. The finest detail is
/// left out.
double phase_difference(const CoarseGrid& grid, const Findings& one, const Findings& other);

}  // namespace lightbench::daemon::slm
