#include "sim/twin/fit/errors.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "sim/twin/study/errors.hpp"

namespace lightbench::twin {
namespace {

using enum ErrorTerm::Kind;

Parameter parameter_of(const ErrorTerm& term) {
    using Part = Parameter::Kind;
    constexpr std::array parts{Part::layer_x, Part::layer_y,  Part::etch,     Part::thickness,
                               Part::gap,     Part::object_x, Part::object_y, Part::gap,
                               Part::gap,     Part::sensor_x, Part::sensor_y, Part::sensor_rotation};
    return {parts.at(static_cast<std::size_t>(term.kind)), term.index};
}

}  // namespace

Direction direction_of(Mounting mounting) {
    return mounting == Mounting::backward ? Direction::backward : Direction::forward;
}

Dimension ErrorTerm::dimension() const { return parameter_of(*this).dimension(); }

std::vector<ErrorTerm> error_terms(const Design& design, Mounting mounting) {
    std::vector<ErrorTerm> terms;
    // A chip is drawn in one step, so its gaps and offsets are exact. Fitted, they would only mimic its phase noise.
    if (design.slab && design.slab->thickness) terms.push_back({"thickness", thickness});
    if (design.slab) return terms;
    int layers = 0;
    int gaps = 0;
    bool after_layer = false;
    for (const auto& entry : design.stack) {
        if (const auto* layer = std::get_if<Layer>(&entry)) {
            const std::string name = fmt::format("layer{}.", layers + 1);
            if (layers > 0) terms.insert(terms.end(), {{name + "x", layer_x, layers}, {name + "y", layer_y, layers}});
            if (layer->kind == Layer::Kind::levels) terms.push_back({name + "etch", etch, layers});
            ++layers;
        } else {
            // Gaps in a row act alike, so the first stands for them all.
            if (after_layer && layers < design.layer_count())
                terms.push_back({fmt::format("gap{}", gaps + 1), inner_gap, gaps});
            ++gaps;
        }
        after_layer = std::holds_alternative<Layer>(entry);
    }
    if (design.stack.empty()) return terms;

    const std::string view = mounting == Mounting::forward ? "forward." : "backward.";
    std::array<int, 2> outer{std::holds_alternative<Gap>(design.stack.front()) ? 0 : -1, after_layer ? -1 : gaps - 1};
    if (mounting == Mounting::backward) std::swap(outer[0], outer[1]);
    if (layers > 0) {
        terms.insert(terms.end(), {{view + "object.x", object_x}, {view + "object.y", object_y}});
        if (outer[0] >= 0) terms.push_back({view + "object.gap", object_gap, outer[0]});
    }
    if (outer[1] >= 0) terms.push_back({view + "sensor.gap", sensor_gap, outer[1]});
    terms.insert(terms.end(), {{view + "sensor.x", sensor_x}, {view + "sensor.y", sensor_y}});
    if (outer[1] >= 0) terms.push_back({view + "sensor.rotation", rotation});
    return terms;
}

Design with_errors(Design design, const Errors& errors, Mounting mounting) {
    for (const ErrorTerm& term : error_terms(design, mounting)) {
        if (const auto found = errors.find(term.name); found != errors.end())
            parameter_of(term).apply(design, found->second);
    }
    // Turning leaves the object, the sensor and the outer gaps as they are.
    return mounting == Mounting::turned ? turned_round(design) : design;
}

std::string error_text(double value, double margin, Dimension dimension) {
    const auto [size, unit] = dimension == Dimension::fraction ? std::pair(0.01, " %")
                              : dimension == Dimension::angle  ? std::pair((1_deg).si(), "°")
                              : margin > 0 && margin < 2e-9    ? std::pair(1e-9, " nm")
                                                               : std::pair(1e-6, " um");
    const int digits =
        margin > 0 ? static_cast<int>(std::clamp(1 - std::floor(std::log10(margin / size) - 0.4), 0.0, 4.0)) : 2;
    return fmt::format("{0:+.{2}f} ± {1:.{2}f}{3}", value / size, margin / size, std::max(0, digits - 1), unit);
}

}  // namespace lightbench::twin
