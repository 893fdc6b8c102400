#pragma once

#include "calibration/reduction/counts.hpp"

namespace lightbench::calibration {

/// A rectangle or a disc on a frame. It is given in pixels, from the middle of the frame's first.
struct Aperture {
    /// The pixels that it touches.
    Window bounds() const;
    /// The share of each of those that lies inside.
    Image weights() const;

    double x = 0;
    double y = 0;
    double width = 0;
    double height = 0;
    bool is_round = false;
};

/// `weights` has the shape of the window of `counts`.
double weighted_sum(const Counts& counts, const Image& weights);

}  // namespace lightbench::calibration
