#pragma once

#include <array>

#include "sim/twin/design.hpp"

namespace lightbench::twin {

/// The liquid crystal of a phase modulator.
struct Modulator {
    /// The phase delay at each grey level, in radians.
    std::vector<float> response;
    /// Along x and y, in pixels: the standard deviation of a Gaussian that smooths the phase.
    std::array<double, 2> crosstalk{};

    /// The mean of exp(j phase) over each pixel. Every level must have a response.
    Field transmission(const Array2<std::uint8_t>& levels) const;
    /// The mean over each pixel of `values`, once the crosstalk has smoothed them.
    Field smoothed(const Field& values) const;
};

/// The field that leaves a modulator goes through a lens, to a sensor in the focal plane.
Design fourier_design(Shape pixels, Length pitch, Length focal_length, const OutputPlane& sensor);

}  // namespace lightbench::twin
