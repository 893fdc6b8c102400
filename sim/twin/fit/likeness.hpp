#pragma once

#include <vector>

#include "sim/twin/fit/fit.hpp"

namespace lightbench::twin {

/// What the sensor of `capture` makes of `light`.
Image as_sensed(Image light, const Capture& capture);

/// An image as the fit compares it: binned, as square roots, with zero mean and unit length. Roots give shot noise one
/// size everywhere, and the scaling removes the unknown brightness. The bins are in reading order.
std::vector<float> features_of(const Image& image, const Capture& capture, int binning);

Shape binned_shape(Shape shape, int binning);

/// The PCC of a capture and `sensed`. With a `lag`, each product is of pixels so far apart, which share no noise.
double correlation(const Capture& capture, const Image& sensed, int lag);

}  // namespace lightbench::twin
