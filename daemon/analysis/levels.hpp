#pragma once

#include <span>

#include "calibration/exposure.hpp"
#include "daemon/analysis/analysis.hpp"

namespace lightbench::daemon {

/// What every camera gets: CAMERA.exposure, .mean, .peak, .clipped and, after a dark point, .rate. Where a calibration
/// allows for the dark current, a point lacks little without a rate, so that is no fault.
std::shared_ptr<Analysis> make_levels(const std::string& camera, const SensorFormat& format, bool has_dark_calibration);

/// The mean of the frames' means, and the worst of their peaks and clipping.
calibration::FrameLevels levels_over(std::span<const Frame> frames, const SensorFormat& format);

/// The column that has the dark level at a point's exposure, where the latest dark point had another exposure.
inline std::string dark_level_name(const std::string& camera) { return camera + ".dark_level"; }

}  // namespace lightbench::daemon
