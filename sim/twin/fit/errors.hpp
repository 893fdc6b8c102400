#pragma once

#include <map>
#include <string>
#include <vector>

#include "sim/twin/twin.hpp"

namespace lightbench::twin {

enum class Mounting {
    forward,
    backward,  ///< In the design's coordinates: object and sensor change sides.
    turned,    ///< Backward as on a bench: the device is turned round, and the light goes forward.
};

Direction direction_of(Mounting mounting);

/// An error that captures can show, named by its part in the experiment. The first layer is the origin, so it has no
/// offset.
struct ErrorTerm {
    enum class Kind {
        layer_x,
        layer_y,
        etch,
        thickness,
        inner_gap,
        object_x,
        object_y,
        object_gap,
        sensor_gap,
        sensor_x,
        sensor_y,
        rotation
    };

    /// "layer2.x", "layer1.etch", "gap2", "forward.object.gap", "backward.sensor.rotation".
    std::string name;
    Kind kind;
    int index = 0;  ///< Of the layer or the gap.

    Dimension dimension() const;
    /// It is the same however the device is mounted.
    bool is_of_device() const { return kind <= Kind::inner_gap; }
    bool acts_on(Mounting mounting) const {
        return is_of_device() || name.starts_with("forward") == (mounting == Mounting::forward);
    }
};

/// By name, in SI units, as the real value less the design's. An etch is a share of the depth. One left out is zero.
using Errors = std::map<std::string, double>;

/// Those of the device, and then those of this mounting's object and sensor.
std::vector<ErrorTerm> error_terms(const Design& design, Mounting mounting);

/// The real system, to be simulated in `direction_of(mounting)`.
Design with_errors(Design design, const Errors& errors, Mounting mounting);

/// "2.13 ± 0.04 um", where `margin` is half of an interval.
std::string error_text(double value, double margin, Dimension dimension);

}  // namespace lightbench::twin
