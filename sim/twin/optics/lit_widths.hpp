// Which parts of the ordinary optics get light that matters, by paraxial rays.
#pragma once

#include "sim/twin/optics/axis_geometry.hpp"

namespace lightbench::twin {

/// Narrows each clear screen to the rays that join the planes before and after it, and that the outline's density
/// can hold. That gives a lens with no rim its size, and spares the unlit part of a large one.
void narrow_to_light(const Path& path, Outline& outline);

/// The highest frequency that the objective takes. Infinite if there is none, or if the rays that its rim stops all
/// pass far outside its field of view.
double pupil_that_matters(const Path& path, const Outline& outline);

}  // namespace lightbench::twin
