#pragma once

#include <map>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "sim/twin/design.hpp"

namespace lightbench::twin {

/// One way in which a real device or bench differs from its design. A new one is a `Kind`, and its row in
/// `error_kinds`.
struct Parameter {
    /// Those of the device come first, and the sensor's place last.
    enum class Kind {
        layer_x,
        layer_y,
        layer_rotation,
        etch,
        rounding,
        cell_phase,
        thickness,
        inner_gap,
        tilt_x,
        tilt_y,
        curvature,
        falloff,
        object_x,
        object_y,
        object_gap,
        sensor_gap,
        cover,
        blur,
        background,
        sensor_x,
        sensor_y,
        rotation
    };

    Kind kind;
    int index = 0;  ///< Of the layer or the gap, from 0.

    /// Such as "layer2.x", "gap3" or "sensor.rotation".
    std::string name() const;
    /// Such as "layer 2's offset". The x and y of one thing share it.
    std::string label() const;
    /// An etch's error is a fraction of its depth.
    Dimension dimension() const;
    /// Adds `change`, in SI units, to this part of `design`. To the cells' phases it adds a fixed random share of it.
    /// What cannot be negative stops at zero.
    void apply(Design& design, double change) const;

    bool operator==(const Parameter&) const = default;
};

/// What fitting, tolerancing, the virtual bench and the error budget know about one kind of error.
struct ErrorKind {
    enum class Owner {
        device,    ///< Only a new device mends it.
        mounting,  ///< It is another each time that the device is mounted.
        bench,     ///< It stays, whatever is mounted.
    };

    Parameter::Kind kind;
    std::string_view name;   ///< "{}" stands for the number of the layer or the gap.
    std::string_view label;  ///< Likewise.
    std::string_view range;  ///< The key of `ErrorRanges` that sets how far it goes.
    Dimension dimension;
    Owner owner;
    /// The layers or gaps that have it, or {0} for a design that has it once.
    std::vector<int> (*places)(const Design&);
    /// How large such an error plausibly is, in SI units.
    double (*usual_size)(const Design&, int index);
    void (*apply)(Design&, int index, double change);
    /// For what cannot be negative, such as a blur: how much of it the design has. Null for the rest.
    double (*amount)(const Design&) = nullptr;
};

std::span<const ErrorKind> error_kinds();
const ErrorKind& about(Parameter::Kind kind);

/// Every error that the design can have.
std::vector<Parameter> parameters_of(const Design& design);

/// How far each kind of error may go either way, in SI units, by `ErrorKind::range`.
using ErrorRanges = std::map<std::string, double, std::less<>>;

/// The keys of `ErrorRanges`, each with its dimension.
std::map<std::string, Dimension> range_keys();

struct RangedParameter {
    Parameter parameter;
    double range;
};

/// The design's parameters whose range is not zero.
std::vector<RangedParameter> parameters_of(const Design& design, const ErrorRanges& ranges);

/// Numbers that depend only on a seed and a stream's number, on any machine, so any trial or step can be redone alone.
class Draws {
public:
    Draws(std::uint64_t seed, std::uint64_t stream);

    double between(double low, double high) {
        return low + (high - low) * static_cast<double>(engine_() >> 11) * 0x1p-53;
    }
    int below(int count) { return static_cast<int>(engine_() % count); }

private:
    std::mt19937_64 engine_;
};

/// Adds to each cell of a phase layer its own error, drawn evenly up to `range` either way.
void roughen(Layer& layer, Angle range, Draws& draws);

/// The design with each error drawn evenly from its range, as far as that leaves nothing negative that cannot be.
Design with_random_errors(Design design, const std::vector<RangedParameter>& parameters, Draws& draws);

}  // namespace lightbench::twin
