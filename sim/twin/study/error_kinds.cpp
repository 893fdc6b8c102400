// The table of the errors that a device or a bench can have.
#include <algorithm>
#include <array>

#include "sim/twin/study/errors.hpp"

namespace lightbench::twin {
namespace {

using Places = std::vector<int>;

Places once_if(bool present) { return present ? Places{0} : Places{}; }
Places always(const Design&) { return {0}; }
Places in_free_space(const Design& design) { return once_if(!design.slab); }

template <class Has>
Places layers_with(const Design& design, Has has) {
    Places places;
    for (int index = 0; index < design.layer_count(); ++index) {
        if (has(design.layer(index), index)) places.push_back(index);
    }
    return places;
}

/// The first layer is the origin.
Places later_layers(const Design& design) {
    return layers_with(design, [](const Layer&, int index) { return index > 0; });
}
Places later_free_layers(const Design& design) { return design.slab ? Places{} : later_layers(design); }

template <Layer::Kind Wanted>
Places layers_of(const Design& design) {
    return layers_with(design, [](const Layer& layer, int) { return layer.kind == Wanted; });
}
constexpr auto etched_layers = layers_of<Layer::Kind::levels>;

enum class Side { object, inner, sensor };

/// With no layer, every gap is the sensor's.
template <Side Wanted>
Places gaps_on(const Design& design) {
    Places places;
    int layers = 0;
    int gaps = 0;
    for (const auto& entry : design.stack) {
        if (std::holds_alternative<Layer>(entry)) {
            ++layers;
            continue;
        }
        const Side side = layers == design.layer_count() ? Side::sensor : layers == 0 ? Side::object : Side::inner;
        if (side == Wanted) places.push_back(gaps);
        ++gaps;
    }
    return places;
}

/// The sensor can turn, and have a cover, only where it touches nothing.
Places free_sensor(const Design& design) { return once_if(!design.slab && !gaps_on<Side::sensor>(design).empty()); }

double input_width(const Design& design) {
    return std::max(design.input.pixels.rows, design.input.pixels.columns) * design.input.pitch.si();
}

template <int Parts>
double part_of_width(const Design& design, int) {
    return input_width(design) / Parts;
}
double usual_sensor_offset(const Design& design, int) { return input_width(design) / 25 * design.magnification(); }
double tenth_of_gap(const Design& design, int index) { return std::max(abs(design.gap(index).length) / 10, 1_um).si(); }
constexpr double usual_tilt = (0.5_deg).si();

template <Dimension D>
void add(Quantity<D>& value, double change) {
    value += Quantity<D>::from_si(change);
}
template <Dimension D>
void add_down_to_zero(Quantity<D>& value, double change) {
    value = Quantity<D>::from_si(std::max(0.0, value.si() + change));
}
void lengthen_gap(Design& design, int index, double change) { add(design.gap(index).length, change); }
void deepen_etch(Design& design, int index, double change) {
    Layer& layer = design.layer(index);
    if (change != 0 && layer.step != Length() && !layer.ordered_step) layer.ordered_step = layer.step;
    layer.step = layer.step * (1 + change);
}

using enum Parameter::Kind;
using enum ErrorKind::Owner;
using D = Dimension;

const std::array<ErrorKind, static_cast<int>(rotation) + 1> table{{
    {layer_x, "layer{}.x", "layer {}'s offset", "layer_offset", D::length, device, later_layers, part_of_width<50>,
     [](Design& d, int layer, double change) { add(d.layer(layer).offset.x, change); }},
    {layer_y, "layer{}.y", "layer {}'s offset", "layer_offset", D::length, device, later_free_layers, part_of_width<50>,
     [](Design& d, int layer, double change) { add(d.layer(layer).offset.y, change); }},
    {layer_rotation, "layer{}.rotation", "layer {}'s rotation", "layer_rotation", D::angle, device,
     [](const Design& d) {
         return layers_with(d, [&](const Layer&, int index) { return index > 0 && !d.slab && d.stands_alone(index); });
     },
     [](const Design&, int) { return (0.4_deg).si(); },
     [](Design& d, int layer, double change) { add(d.layer(layer).rotation, change); }},
    {etch, "layer{}.etch", "etch depth", "etch", D::fraction, device, etched_layers,
     [](const Design&, int) { return 0.1; }, deepen_etch},
    {rounding, "rounding", "rounding of edges", "rounding", D::length, device,
     [](const Design& d) {
         const auto alone = [&](int layer) { return d.stands_alone(layer); };
         return once_if(!d.slab && std::ranges::any_of(etched_layers(d), alone));
     },
     [](const Design& d, int) {
         const Layer& layer = d.layer(etched_layers(d).front());
         return std::min(layer.pitch / 6, std::max(abs(layer.step), 100_nm)).si();
     },
     [](Design& d, int, double change) {
         for (const int layer : etched_layers(d)) {
             if (d.stands_alone(layer)) add_down_to_zero(d.layer(layer).rounding, change);
         }
     },
     [](const Design& d) { return d.layer(etched_layers(d).front()).rounding.si(); }},
    {cell_phase, "layer{}.cells", "layer {}'s cells", "cell_phase", D::angle, device, layers_of<Layer::Kind::phase>,
     [](const Design&, int) { return 0.3; },
     [](Design& d, int layer, double change) {
         Draws draws(0, layer);
         roughen(d.layer(layer), Angle::from_si(change), draws);
     }},
    {thickness, "thickness", "slab's thickness", "thickness", D::length, device,
     [](const Design& d) { return once_if(d.slab && d.slab->thickness); },
     [](const Design& d, int) { return d.slab->thickness->si() / 25; },
     [](Design& d, int, double change) { add(*d.slab->thickness, change); }},
    {inner_gap, "gap{}", "gap {}", "inner_gap", D::length, device, gaps_on<Side::inner>, tenth_of_gap, lengthen_gap},

    {tilt_x, "beam.tilt.x", "beam's tilt", "beam_tilt", D::angle, mounting, in_free_space,
     [](const Design&, int) { return usual_tilt; },
     [](Design& d, int, double change) { add(d.illumination.tilt_x, change); }},
    {tilt_y, "beam.tilt.y", "beam's tilt", "beam_tilt", D::angle, mounting, in_free_space,
     [](const Design&, int) { return usual_tilt; },
     [](Design& d, int, double change) { add(d.illumination.tilt_y, change); }},
    {curvature, "beam.curvature", "beam's curvature", "beam_curvature", D::curvature, bench, in_free_space,
     [](const Design& d, int) { return 2 * usual_tilt / input_width(d); },
     [](Design& d, int, double change) { add(d.illumination.curvature, change); }},
    {falloff, "beam.falloff", "beam's fall-off", "beam_falloff", D::falloff, bench, in_free_space,
     [](const Design& d, int) { return 1 / (input_width(d) * input_width(d)); },
     [](Design& d, int, double change) { add_down_to_zero(d.illumination.falloff, change); },
     [](const Design& d) { return d.illumination.falloff.si(); }},

    {object_x, "object.x", "object's offset", "object_offset", D::length, mounting, always, part_of_width<25>,
     [](Design& d, int, double change) { add(d.input.offset.x, change); }},
    {object_y, "object.y", "object's offset", "object_offset", D::length, mounting, in_free_space, part_of_width<25>,
     [](Design& d, int, double change) { add(d.input.offset.y, change); }},
    {object_gap, "gap{}", "object's distance", "outer_gap", D::length, mounting, gaps_on<Side::object>, tenth_of_gap,
     lengthen_gap},
    {sensor_gap, "gap{}", "sensor's distance", "outer_gap", D::length, mounting, gaps_on<Side::sensor>, tenth_of_gap,
     lengthen_gap},

    {cover, "sensor.cover", "sensor's cover glass", "sensor_cover", D::length, bench, free_sensor,
     [](const Design& d, int) { return std::min(abs(d.gap(d.gap_count() - 1).length), 1_mm).si(); },
     [](Design& d, int, double change) { add_down_to_zero(d.output.cover, change); },
     [](const Design& d) { return d.output.cover.si(); }},
    {blur, "sensor.blur", "sensor's blur", "sensor_blur", D::length, bench, free_sensor,
     [](const Design& d, int) { return d.output.pitch.si() / 2; },
     [](Design& d, int, double change) { add_down_to_zero(d.output.blur, change); },
     [](const Design& d) { return d.output.blur.si(); }},
    {background, "sensor.background", "stray light", "sensor_background", D::fraction, bench, in_free_space,
     [](const Design&, int) { return 0.2; },
     [](Design& d, int, double change) { add_down_to_zero(d.output.background, change); },
     [](const Design& d) { return d.output.background.si(); }},

    {sensor_x, "sensor.x", "sensor's offset", "sensor_offset", D::length, mounting, always, usual_sensor_offset,
     [](Design& d, int, double change) { add(d.output.offset.x, change); }},
    {sensor_y, "sensor.y", "sensor's offset", "sensor_offset", D::length, mounting, in_free_space, usual_sensor_offset,
     [](Design& d, int, double change) { add(d.output.offset.y, change); }},
    {rotation, "sensor.rotation", "sensor's rotation", "sensor_rotation", D::angle, mounting, free_sensor,
     [](const Design&, int) { return (3_deg).si(); },
     [](Design& d, int, double change) { add(d.output.rotation, change); }},
}};

}  // namespace

std::span<const ErrorKind> error_kinds() { return table; }

const ErrorKind& about(Parameter::Kind kind) { return *std::ranges::find(table, kind, &ErrorKind::kind); }

}  // namespace lightbench::twin
