#pragma once

#include <array>
#include <optional>

#include "calibration/record.hpp"
#include "common/sensor.hpp"

namespace lightbench::calibration {

struct FrameLevels {
    double mean = 0;     ///< In counts, dark level included.
    double peak = 0;     ///< Likewise.
    double clipped = 0;  ///< The share of pixels that clip, also where the sensor clips below full scale.
    /// The count at which each corner of the 2 x 2 tile clips, in reading order.
    std::array<int, 4> ceilings{};
};

/// Quick: it runs on every frame that is stored.
FrameLevels levels_of(const RawImage& pixels, const SensorFormat& format);
/// Of floats, those that are not finite count as clipped, and the mean and peak are of the others; NaN if there are
/// none.
FrameLevels levels_of(const Pixels& pixels, const SensorFormat& format);

/// The exposure to try next, or no value if this frame is well exposed. A few hot pixels do not sway it.
std::optional<Duration> better_exposure(const Frame& frame, const SensorFormat& format);

}  // namespace lightbench::calibration
