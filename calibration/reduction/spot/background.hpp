#pragma once

#include "calibration/reduction/spot/patch.hpp"

namespace lightbench::calibration::spot {

/// The plane through the patch's darker parts, for before a spot is known.
Plane rough_background(const Patch& patch);

struct Background {
    Plane plane;
    bool is_even = true;  ///< Whether its parts lie on that plane, but for their noise.
};

/// The plane through the parts of the patch that lie far from `spot`.
Background background_around(const Patch& patch, const Moments& spot);

/// The usual baseline of beam profilers: the mean of all pixels that are within three standard deviations of the
/// corners' level. It slopes only where the patch's background changes by more than the noise of a pixel.
/// Like the others, it is relative to the background that the patch has already lost.
Plane unlit_baseline(const Counts& counts, const Patch& patch);

}  // namespace lightbench::calibration::spot
