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

/// The PCC of a capture and `sensed`, in which a mosaic itself does not count as agreement.
double correlation(const Capture& capture, const Image& sensed);

}  // namespace lightbench::twin
