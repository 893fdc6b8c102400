#pragma once

#include <span>

#include "calibration/reduction/colour.hpp"

namespace lightbench::calibration {

/// A raw count becomes (count - dark) x gain.
struct Correction {
    float black = 0;              ///< The dark level, where there is no `dark`.
    const Image* dark = nullptr;  ///< Each has the frame's shape, or is null.
    const Image* gain = nullptr;
};

enum class Sampling {
    pixels,  ///< The four planes are interpolated, bilinearly, to every pixel.
    cells,   ///< One value for each whole 2 x 2 cell.
};

Shape unmixed_shape(Shape frame, Sampling sampling);

/// Dark, flat and W in one pass, on all cores. `result` is rows x columns x channels.
void unmix(const RawImage& frame, const Correction& correction, Mosaic mosaic, const ColourMatrix& matrix,
           Sampling sampling, std::span<float> result);
void unmix(const Image& frame, const Correction& correction, Mosaic mosaic, const ColourMatrix& matrix,
           Sampling sampling, std::span<float> result);

/// An image for each channel, from a frame that needs no correction. A monochrome frame is its own only channel.
std::vector<Image> channels_of(const Image& frame, Mosaic mosaic, const ColourMatrix& matrix);

}  // namespace lightbench::calibration
