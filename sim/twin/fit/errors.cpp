#include "sim/twin/fit/errors.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace lightbench::twin {
namespace {

using enum ErrorTerm::Kind;

/// Gaps in a row act alike, so one stands for them all: the sensor's last, and otherwise the first.
bool stands_for_its_row(const Design& design, const Parameter& gap) {
    if (gap.kind == sensor_gap) return gap.index == design.gap_count() - 1;
    const auto entry = std::ranges::find_if(
        design.stack, [&](const auto& each) { return std::get_if<Gap>(&each) == &design.gap(gap.index); });
    return entry == design.stack.begin() || std::holds_alternative<Layer>(*std::prev(entry));
}

bool can_be_fitted(const Design& design, const Parameter& parameter, Mounting mounting) {
    const auto kind = parameter.kind;
    // A chip is drawn in one step, so its gaps and offsets are exact. Fitted, they would only mimic its phase noise.
    if (design.slab) return kind == thickness;
    if (kind == cell_phase || design.stack.empty()) return false;
    const auto& before_sensor = mounting == Mounting::backward ? design.stack.front() : design.stack.back();
    if (kind == cover || kind == blur || kind == rotation) return std::holds_alternative<Gap>(before_sensor);
    if (kind == falloff && design.gap_count() == 0) return false;
    if (kind == inner_gap || kind == object_gap || kind == sensor_gap) return stands_for_its_row(design, parameter);
    // With no layer to be the origin, the object is, and a tilt only moves the image.
    return design.layer_count() > 0 || (kind != object_x && kind != object_y && kind != tilt_x && kind != tilt_y);
}

}  // namespace

Direction direction_of(Mounting mounting) {
    return mounting == Mounting::backward ? Direction::backward : Direction::forward;
}

std::vector<ErrorTerm> error_terms(const Design& design, Mounting mounting) {
    std::vector<ErrorTerm> terms;
    // Going backward, the sensor lies beyond the first gap, whether or not there is a last.
    Design padded = design;
    const bool pads = mounting == Mounting::backward && !design.slab && !design.stack.empty() &&
                      std::holds_alternative<Layer>(design.stack.back());
    if (pads) padded.stack.emplace_back(Gap());
    for (const Parameter& parameter : parameters_of(padded)) {
        if (pads && parameter.kind == sensor_gap) continue;
        if (!can_be_fitted(design, parameter, mounting)) continue;
        ErrorTerm term{parameter.name(), parameter.kind, parameter.index};
        if (term.kind == object_gap || term.kind == sensor_gap) {
            if (mounting == Mounting::backward && design.layer_count() > 0)
                term.kind = term.kind == object_gap ? sensor_gap : object_gap;
            term.name = term.kind == object_gap ? "object.gap" : "sensor.gap";
        }
        if (about(term.kind).owner == ErrorKind::Owner::mounting)
            term.name.insert(0, mounting == Mounting::forward ? "forward." : "backward.");
        terms.push_back(std::move(term));
    }
    return terms;
}

Design with_errors(Design design, const Errors& errors, Mounting mounting) {
    for (const ErrorTerm& term : error_terms(design, mounting)) {
        if (const auto found = errors.find(term.name); found != errors.end())
            term.parameter().apply(design, found->second);
    }
    // Turning leaves the object, the sensor and the outer gaps as they are.
    return mounting == Mounting::turned ? turned_round(design) : design;
}

namespace {

/// `value` in a unit and to as many digits as suit `margin`, and that unit.
std::pair<std::string, std::string_view> to_the_margin(double value, double margin, Dimension dimension) {
    const auto [size, unit] = dimension == Dimension::fraction    ? std::pair(0.01, " %")
                              : dimension == Dimension::angle     ? std::pair((1_deg).si(), "°")
                              : dimension == Dimension::curvature ? std::pair(1.0, " /m")
                              : dimension == Dimension::falloff   ? std::pair(1e6, " /mm2")
                              : margin > 0 && margin < 2e-9       ? std::pair(1e-9, " nm")
                                                                  : std::pair(1e-6, " um");
    const int digits =
        margin > 0 ? static_cast<int>(std::clamp(1 - std::floor(std::log10(margin / size) - 0.4), 0.0, 5.0)) : 2;
    return {fmt::format("{:+.{}f}", value / size, std::max(0, digits - 1)), unit};
}

}  // namespace

std::string margin_text(double margin, Dimension dimension) {
    const auto [number, unit] = to_the_margin(margin, margin, dimension);
    return fmt::format("± {}{}", number.substr(1), unit);
}

std::string error_text(double value, double margin, Dimension dimension) {
    return to_the_margin(value, margin, dimension).first + " " + margin_text(margin, dimension);
}

}  // namespace lightbench::twin
