#include "sim/twin/study/errors.hpp"

#include <fmt/format.h>

namespace lightbench::twin {

using enum Parameter::Kind;

namespace {

/// Whether a gap has layers on both sides, and so belongs to the device rather than the bench.
bool is_inner_gap(const Design& design, int gap) {
    int layers_before = 0;
    for (const auto& entry : design.stack) {
        if (std::holds_alternative<Layer>(entry)) {
            ++layers_before;
        } else if (gap-- == 0) {
            break;
        }
    }
    return layers_before > 0 && layers_before < design.layer_count();
}

}  // namespace

std::string Parameter::name() const {
    constexpr std::array patterns{"object.x",        "object.y",     "layer{}.x",    "layer{}.y",
                                  "gap{}",           "layer{}.etch", "sensor.x",     "sensor.y",
                                  "sensor.rotation", "thickness",    "layer{}.cells"};
    return fmt::format(fmt::runtime(patterns[static_cast<int>(kind)]), index + 1);
}

Dimension Parameter::dimension() const {
    return kind == etch                                    ? Dimension::fraction
           : kind == sensor_rotation || kind == cell_phase ? Dimension::angle
                                                           : Dimension::length;
}

void Parameter::apply(Design& design, double change) const {
    const auto length = Length::from_si(change);
    switch (kind) {
        case object_x:
            design.input.offset.x += length;
            return;
        case object_y:
            design.input.offset.y += length;
            return;
        case layer_x:
            design.layer(index).offset.x += length;
            return;
        case layer_y:
            design.layer(index).offset.y += length;
            return;
        case gap:
            design.gap(index).length += length;
            return;
        case sensor_x:
            design.output.offset.x += length;
            return;
        case sensor_y:
            design.output.offset.y += length;
            return;
        case sensor_rotation:
            design.output.rotation += Angle::from_si(change);
            return;
        case thickness:
            *design.slab->thickness += length;
            return;
        case cell_phase: {
            Draws draws(0, index);
            return roughen(design.layer(index), Angle::from_si(change), draws);
        }
        case etch:
            design.layer(index).step = design.layer(index).step * (1 + change);
    }
}

std::vector<RangedParameter> parameters_of(const Design& design, const ErrorRanges& ranges) {
    std::vector<RangedParameter> parameters;
    const auto add = [&](Parameter parameter, auto range) {
        const Parameter::Kind kind = parameter.kind;
        if (design.slab && (kind == object_y || kind == layer_y || kind == sensor_y || kind == sensor_rotation)) return;
        if (range.si() != 0) parameters.push_back({parameter, std::abs(range.si())});
    };
    for (const auto kind : {object_x, object_y}) add({kind}, ranges.object_offset);
    for (int layer = 1; layer < design.layer_count(); ++layer) {
        for (const auto kind : {layer_x, layer_y}) add({kind, layer}, ranges.layer_offset);
    }
    for (int index = 0; index < design.gap_count(); ++index) {
        add({gap, index}, is_inner_gap(design, index) ? ranges.inner_gap : ranges.outer_gap);
    }
    for (int layer = 0; layer < design.layer_count(); ++layer) {
        if (design.layer(layer).kind == Layer::Kind::levels) add({etch, layer}, ranges.etch);
        if (design.layer(layer).kind == Layer::Kind::phase) add({cell_phase, layer}, ranges.cell_phase);
    }
    if (design.slab && design.slab->thickness) add({thickness}, ranges.thickness);
    for (const auto kind : {sensor_x, sensor_y}) add({kind}, ranges.sensor_offset);
    add({sensor_rotation}, ranges.sensor_rotation);
    return parameters;
}

Draws::Draws(std::uint64_t seed, std::uint64_t stream) {
    std::seed_seq sequence{seed, seed >> 32, stream, stream >> 32};
    engine_.seed(sequence);
}

void roughen(Layer& layer, Angle range, Draws& draws) {
    Image phases = layer.relief.values();
    for (float& phase : phases.values()) phase += static_cast<float>(range.si() * draws.between(-1, 1));
    layer.relief = Relief(std::move(phases));
}

Design with_random_errors(Design design, const std::vector<RangedParameter>& parameters, Draws& draws) {
    for (const auto& [parameter, range] : parameters) {
        if (parameter.kind == cell_phase) {
            roughen(design.layer(parameter.index), Angle::from_si(range), draws);
        } else {
            parameter.apply(design, draws.between(-range, range));
        }
    }
    return design;
}

}  // namespace lightbench::twin
