#pragma once

#include <optional>

#include "calibration/reduction/colour.hpp"
#include "calibration/reduction/placement.hpp"
#include "sim/twin/twin.hpp"

namespace lightbench::calibration {

struct Located {
    Placement placement;
    twin::Offset offset_error;  ///< Standard errors.
    Angle rotation_error;
    double pcc_on_sensor = 0;  ///< Against the twin.
    double pcc_on_field = 0;
    std::vector<float> capture_profile;  ///< Along the row of the sensor that the twin makes brightest, on one scale.
    std::vector<float> twin_profile;
};

/// The standard error in the place of a pixel at the edge of `field`.
Length error_at_edge(const Located& located, const twin::OutputPlane& field);

/// The sensor's rotation, as another view has shown it.
struct KnownRotation {
    Angle value;
    Angle error;  ///< With none, the rotation is not sought at all.
};

/// A frame under one line, and what the twin needs to predict it.
struct MatchInput {
    const Image& rates;
    const SensorFormat& sensor;
    Planes response;
    const twin::Design& design;
    Field amplitude;
    twin::Light light;
    std::optional<KnownRotation> rotation;  ///< It stands in where this frame shows the rotation less well.
};

/// Finds where the sensor lies, by matching the frame to the twin in the finest detail that the two share. It searches
/// the whole frame, rotations of up to 10 degrees and, unless `orientation` is given, every mirror and quarter turn.
Located locate(const MatchInput& input, const twin::Twin& twin, std::optional<Orientation> orientation);

/// How far `image` lies from `target` in x and y, in pixels, where that is well under one. It shows drift.
std::optional<std::array<double, 2>> shift_between(const Image& image, const Image& target);

}  // namespace lightbench::calibration
