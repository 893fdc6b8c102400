#pragma once

#include <cmath>

#include "drivers/device.hpp"

namespace lightbench::drivers {

/// An axis whose controller ramps to a speed that can be set, and gives its position on the way. A driver's `Axis`
/// derives from this too. All values are in SI units.
class Motor {
public:
    /// What never changes.
    struct Mechanics {
        double acceleration = 0;
        double backlash = 0;  ///< By which `move_to` passes a lower target, so that it always ends moving up.
    };

    /// A move that goes straight to its target, and so may end moving down.
    struct DirectMove {
        double target = 0;
        /// How far the load lags the motor on the way down. The target and the position are then the load's.
        double play = 0;
        std::optional<double> speed;  ///< For this move alone: its end, or a halt, puts the usual one back.
    };

    virtual ~Motor() = default;
    virtual Mechanics mechanics() const = 0;
    /// The name of the device's setting for the usual speed.
    virtual std::string speed_name() const = 0;
    virtual double usual_speed() const = 0;
    /// Of one query, as found on connecting. Any thread may ask.
    virtual Duration query_time() const = 0;
    /// Whether its last move ended moving down, so that the load will lag at the start of the next one up.
    virtual bool has_slack() const = 0;
    virtual Task<> move_directly(DirectMove move) = 0;
    /// Stops with no ramp. That can lose steps, so the axis must then be homed.
    virtual Task<> halt_abruptly() = 0;
};

/// From rest to rest.
inline Duration travel_time(double distance, double speed, double acceleration) {
    const double ramp = speed / acceleration;
    distance = std::abs(distance);
    return 1_s * (distance > speed * ramp ? distance / speed + ramp : 2 * std::sqrt(distance / acceleration));
}

}  // namespace lightbench::drivers
