#pragma once

#include "sim/twin/fit/fit.hpp"

namespace lightbench::twin {

/// What is left of a capture once the twin's prediction is taken away, beside the capture's own noise.
struct Residual {
    Image in_noise;          ///< In standard deviations of the noise. Zero where a pixel is left out.
    double over_noise = 1;   ///< Its root mean square, which is 1 where only noise is left.
    double noise_share = 0;  ///< Of the capture's variance.
};

/// The noise is what can be read noise and shot noise, and no more. It is no stronger than the residual in the
/// quietest parts of the frame, its variance grows at most as the light does, and it is white. `speckle_correlation`
/// is how alike neighbouring pixels are in an error of the model.
Residual residual_of(const Capture& capture, const Image& sensed, double speckle_correlation);

/// Of a capture that has this PCC with the twin.
CaptureScore scored(double pcc, Residual residual);

/// Between each value and the next along both axes.
double neighbour_correlation(std::span<const float> values, Shape shape);

}  // namespace lightbench::twin
