#pragma once

#include <span>

#include "calibration/exposure.hpp"

namespace lightbench::daemon {

/// The mean of the frames' means, and the worst of their peaks and clipping.
calibration::FrameLevels levels_over(std::span<const Frame> frames, const SensorFormat& format);

/// Mean counts per second above `dark`, the level at the frames' exposure. Refuses frames that clip enough to bias it.
Frequency rate_of(std::span<const Frame> frames, const SensorFormat& format, const calibration::FrameLevels& levels,
                  double dark);

/// The column that has the dark level at a point's exposure, where the latest dark point had another exposure.
inline std::string dark_level_name(const std::string& camera) { return camera + ".dark_level"; }

}  // namespace lightbench::daemon
