#pragma once

#include <random>
#include <string>
#include <vector>

#include "sim/twin/design.hpp"

namespace lightbench::twin {

/// One way in which a real device or bench differs from its design.
struct Parameter {
    enum class Kind {
        object_x,
        object_y,
        layer_x,
        layer_y,
        gap,
        etch,
        sensor_x,
        sensor_y,
        sensor_rotation,
        thickness,
        cell_phase
    };

    Kind kind;
    int index = 0;  ///< Of the layer or the gap, from 0.

    /// Such as "layer2.x", "gap3" or "sensor.rotation".
    std::string name() const;
    /// An etch's error is a fraction of its depth.
    Dimension dimension() const;
    /// Adds `change`, in SI units, to this part of `design`. To the cells' phases it adds a fixed random share of it.
    void apply(Design& design, double change) const;

    bool operator==(const Parameter&) const = default;
};

/// How far each kind of error may go either way. Offsets are along x and along y alike.
struct ErrorRanges {
    Length layer_offset;  ///< Of each layer after the first.
    Length inner_gap;     ///< Between layers.
    Length outer_gap;
    Length object_offset;
    Length sensor_offset;
    Angle sensor_rotation;
    Fraction etch;     ///< Of each etched layer by itself.
    Length thickness;  ///< Of a slab.
    Angle cell_phase;  ///< Of each cell of a phase layer by itself.

    /// Calls `visit(name, member)` for each.
    template <class Visit>
    void for_each(Visit visit) {
        visit("layer_offset", layer_offset);
        visit("inner_gap", inner_gap);
        visit("outer_gap", outer_gap);
        visit("object_offset", object_offset);
        visit("sensor_offset", sensor_offset);
        visit("sensor_rotation", sensor_rotation);
        visit("etch", etch);
        visit("thickness", thickness);
        visit("cell_phase", cell_phase);
    }
};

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

/// The design with each error drawn evenly from its range.
Design with_random_errors(Design design, const std::vector<RangedParameter>& parameters, Draws& draws);

}  // namespace lightbench::twin
