#pragma once

namespace lightbench::drivers {

/// What an Axis also is if its controller takes up backlash by passing the target and coming back.
class Overshooting {
public:
    virtual ~Overshooting() = default;
    /// Where a move turns round, which is `to` if it does not. In SI units.
    virtual double turning_point(double from, double to) const = 0;
};

}  // namespace lightbench::drivers
