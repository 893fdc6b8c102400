#include "sim/twin/optics/relief_plan.hpp"

#include <algorithm>
#include <cmath>

namespace lightbench::twin {

ReliefPlan plan_relief(const Layer& layer, Length wavelength, ReliefOptics optics) {
    if (layer.kind != Layer::Kind::levels || layer.relief.values().empty()) return {};
    const auto [low, high] = layer.relief.range();
    const double step = std::abs(layer.step.si());
    ReliefPlan plan{.lowest = std::min(low * layer.step.si(), high * layer.step.si()), .depth = (high - low) * step};
    const double index = layer.material.index(wavelength);
    const double in_glass = wavelength.si() / index;
    const bool has_phase = plan.depth * std::abs(index - 1) > wavelength.si() / 1000;
    // A step disturbs the light for about a Fresnel zone on either side. Much wider features hardly feel that.
    const bool diffracts = layer.pitch.si() < 24 * std::sqrt(wavelength.si() * plan.depth);
    const bool is_sliced = optics != ReliefOptics::thin && diffracts;
    if (!has_phase || !(is_sliced || layer.rounding > Length())) return {};

    // With three samples to a feature, the orders' powers are twice as far from a Maxwell solver's as with six.
    plan.samples = 2 * static_cast<int>(std::clamp(std::ceil(1.25 * layer.pitch.si() / in_glass), 3.0, 16.0));
    if (!is_sliced) return plan;
    // Slices end on the levels, so that each point of a slice is all glass or all air.
    plan.slice_depth = step > in_glass / 2 ? step / std::ceil(2 * step / in_glass)
                                           : step * std::max(1.0, std::floor(0.3 * in_glass / step));
    constexpr double most_slices = 256;
    if (plan.depth > most_slices * plan.slice_depth) {
        throw Error(Cause::too_large,
                    "a relief is " + format_si(plan.depth, Dimension::length) +
                        " deep, which is too many wavelengths to follow the light through",
                    "Check its step, or write 'relief: thin' at the top of the design");
    }
    plan.slices = static_cast<int>(std::ceil(plan.depth / plan.slice_depth - 1e-4));
    return plan;
}

double surface_transmission(const Layer& layer, Length wavelength, ReliefOptics optics) {
    if (layer.kind != Layer::Kind::levels || optics == ReliefOptics::thin) return 1;
    const double index = layer.material.index(wavelength);
    return 4 * index / ((index + 1) * (index + 1));
}

}  // namespace lightbench::twin
