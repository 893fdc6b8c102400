#pragma once

#include "calibration/procedures/registration.hpp"
#include "calibration/uncertainty.hpp"

namespace lightbench::calibration {

/// A change in where things are, in the field's coordinates.
struct Move {
    twin::Offset object;
    Length object_gap;
    Length sensor_gap;
};

/// How far each stage must travel for `move`, by the record `stage`. A stage that the bench lacks stays at zero.
Trim travel_for(const Records& records, const Move& move);

/// The error for a stage that moves the shadow or the focus `scale` times as far as it travels.
Error wrong_scale(const Optics& optics, Stage stage, double scale);

/// The frame's place, and the whole distance from object to sensor less the design's, from a frame with no device.
struct Pose {
    twin::Offset sensor;
    Length distance;
    /// Of the object's shadow and of its moves, by a beam that spreads. Its error is infinite if the frame hides it.
    Estimate magnification;
    twin::Errors of_shadow;  ///< The fitted terms that change how the shadow looks, and do not just move it.
};

Pose pose_in(const Context& context, const Snapshot& snapshot, const Placement& near);

}  // namespace lightbench::calibration
