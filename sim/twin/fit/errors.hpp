#pragma once

#include <map>
#include <string>
#include <vector>

#include "sim/twin/study/errors.hpp"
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
    using Kind = Parameter::Kind;

    /// "layer2.x", "layer1.etch", "gap2", "forward.object.gap", "backward.sensor.rotation".
    std::string name;
    Kind kind;
    int index = 0;  ///< Of the layer or the gap.

    Parameter parameter() const { return {kind, index}; }
    Dimension dimension() const { return about(kind).dimension; }
    bool is_of_device() const { return about(kind).owner == ErrorKind::Owner::device; }
    /// Where the sensor lies across the beam, which on a bench is the registrations' to say.
    bool is_sensor_place() const { return kind >= Kind::sensor_x; }
    bool acts_on(Mounting mounting) const {
        return about(kind).owner != ErrorKind::Owner::mounting ||
               name.starts_with("forward") == (mounting == Mounting::forward);
    }
};

/// By name, in SI units, as the real value less the design's. An etch is a share of the depth. One left out is zero.
using Errors = std::map<std::string, double>;

/// Those of the device, and then those of the beam, the object and the sensor in this mounting.
std::vector<ErrorTerm> error_terms(const Design& design, Mounting mounting);

/// The real system, to be simulated in `direction_of(mounting)`.
Design with_errors(Design design, const Errors& errors, Mounting mounting);

/// "2.13 ± 0.04 um", where `margin` is half of an interval.
std::string error_text(double value, double margin, Dimension dimension);
/// "± 0.04 um".
std::string margin_text(double margin, Dimension dimension);

}  // namespace lightbench::twin
