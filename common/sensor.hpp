#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "common/array.hpp"
#include "common/units.hpp"

namespace lightbench {

/// The colour filter tile, named from the top-left pixel of the frame.
enum class Mosaic { rggb, grbg, gbrg, bggr, mono };

std::string_view name_of(Mosaic mosaic);
/// Reads RGGB, GRBG, GBRG, BGGR or mono, in any letter case.
Mosaic parse_mosaic(std::string_view name);

/// What a camera's frames are like.
struct SensorFormat {
    Shape shape;
    Mosaic mosaic = Mosaic::mono;
    int bits = 12;  ///< Values lie in the low bits.
    Length pitch;
    int top = 0;  ///< The frame's corner on the whole sensor.
    int left = 0;

    bool operator==(const SensorFormat&) const = default;
};

std::string describe(const SensorFormat& format);

/// One exposure, as the camera gave it.
struct Frame {
    std::shared_ptr<const RawImage> pixels;
    Duration exposure;  ///< What the camera really used.
};

/// One spectral line of the illumination.
struct SpectralLine {
    Length wavelength;
    Fraction amplitude = 100_percent;

    bool operator==(const SpectralLine&) const = default;
};

}  // namespace lightbench
