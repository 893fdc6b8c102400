#pragma once

#include "drivers/device.hpp"

namespace lightbench::drivers {

/// What the bench adds to a driver's axis. In SI units.
struct Supervision {
    double offset = 0;  ///< Added to the controller's position.
    /// How far a move may leave the span between its start and its target. With no value, nothing watches it.
    std::optional<double> leeway;
};

/// For an axis whose driver does not know its tolerance, and so cannot know its backlash either.
double usual_leeway(Range<double> travel, Dimension dimension);

/// `axis` with its offset. Each move is watched, and one that strays from its span is halted and fails. It is a `Motor`
/// if `axis` is one, and must not outlive it.
template <class Q>
std::shared_ptr<Axis<Q>> supervised(Axis<Q>& axis, Supervision supervision);

}  // namespace lightbench::drivers
