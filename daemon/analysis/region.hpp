#pragma once

#include "calibration/reduction/aperture.hpp"
#include "daemon/analysis/layout.hpp"

// What the analyses of a part of a frame share.
namespace lightbench::daemon {

/// The `region` of a result, or the whole frame if it has none. Refuses one that does not lie on the frame.
calibration::Aperture read_region(const yaml::Node& spec, const SensorFormat& format);

/// The size of a pixel. Refuses at `node` if that is not known.
Length pitch_of(const SensorFormat& format, const yaml::Node& node);

/// What the frames' values measure.
inline Dimension dimension_of(const SensorFormat& format) { return format.floats.value_or(Dimension::counts); }

/// The capture's dark frames if they have its exposure, or else none.
std::span<const Frame> matching_darks(const Capture& capture);

}  // namespace lightbench::daemon
