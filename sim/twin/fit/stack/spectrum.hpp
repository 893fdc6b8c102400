#pragma once

#include "common/array.hpp"
#include "sim/twin/backend/fourier.hpp"

namespace lightbench::twin {

/// The two-dimensional Fourier transform of `values` padded with zeros to `shape`. It is not normalised.
Field transformed(const Field& values, Shape shape, Transform::Sign sign);

/// The next shape that is quick to transform.
Shape fast_shape(Shape least);

/// The whole pixels by which `moved` is moved from `image`, up to a quarter of the frame, and their PCC there.
struct Overlay {
    int rows = 0;
    int columns = 0;
    double pcc = 0;
};
Overlay best_overlay(const Image& image, const Image& moved);

}  // namespace lightbench::twin
