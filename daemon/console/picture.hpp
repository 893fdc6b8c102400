#pragma once

#include <array>

#include "common/sensor.hpp"

// A raw frame, made small enough for a screen.
namespace lightbench::daemon::console {

struct Region {
    int top = 0;
    int left = 0;
    Shape shape;  ///< Empty for the whole frame.
};

struct Binned {
    int top = 0;
    int left = 0;
    int bin = 1;
    RawImage levels;
    Array2<std::uint8_t> clipped;  ///< Empty without `ceilings`.
};

/// The part of `region` that is on the frame, with no side over `side`. `ceilings` are the counts at which the corners
/// of the 2 x 2 tile clip; with none, nothing is marked.
Binned binned(const RawImage& pixels, Mosaic mosaic, Region region, int side, const std::array<int, 4>* ceilings);

/// Floats as counts of 16 bits, which run from the lowest to the highest. Those that are not finite are at full scale.
struct Quantized {
    RawImage counts;
    double zero = 0;  ///< The value of the count 0.
    double step = 0;
};
Quantized quantized(const Image& floats);

/// Of an even sample, which takes in every colour of the tile.
std::vector<std::uint32_t> histogram_of(const RawImage& pixels, int bits);

}  // namespace lightbench::daemon::console
