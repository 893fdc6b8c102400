#pragma once

#include "calibration/procedures/geometry.hpp"

namespace lightbench::calibration {

/// How far the object and the sensor are from the design's places, as a frame through the device shows it.
struct Misplacement {
    Move off;
    double pcc = 0;  ///< Of the frame's outline with the twin's.

    /// Whether the frame is like enough to the twin's for `off` to mean anything.
    bool is_credible() const;
    /// Another device, or a wrong place, does not match this well.
    bool is_sure() const;
};

/// The shadow with the device out says where the object lies from the sensor: it gives `shadow` and the error in their
/// `distance`. Where the device stands between them is found from the outline of the light in the `forward` frame.
/// The object has to overlap the device.
Misplacement find_misplacement(const Context& context, const twin::Design& design, const Snapshot& forward,
                               const Placement& shadow, Length distance);

/// The errors that the twin's fit is sure to find from the design's places.
Move reach_of_fit(const Optics& optics);
/// Further off than so many times that reach, a fit is not worth starting.
inline constexpr double most_times_the_reach = 4;
/// The largest part of `off`, as a multiple of that reach.
double times_the_reach(const Optics& optics, const Move& off);
/// "the object lies 160 um beside the device's axis, and is 250 um too far from the device". It leaves out the parts
/// that are within the fit's reach.
std::string described(const Optics& optics, const Move& off);

}  // namespace lightbench::calibration
