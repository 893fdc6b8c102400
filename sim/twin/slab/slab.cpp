#include "sim/twin/slab/slab.hpp"

#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "common/error.hpp"

namespace lightbench::twin {

double Slab::index(Length wavelength) const {
    const double inner = core.index(wavelength);
    if (!thickness) return inner;
    const double outer = cladding.index(wavelength);
    if (inner <= outer || *thickness <= Length()) {
        throw Error(Cause::out_of_range, fmt::format("the slab guides no light at {}", to_string(wavelength)),
                    "Give it a thickness above zero, and a core whose index is above the cladding's");
    }
    // The mode's phase across half the core is the u below pi/2 for which u = v cos u.
    const double half_core = std::numbers::pi * (*thickness / wavelength);
    const double v = half_core * std::sqrt(inner * inner - outer * outer);
    double low = 0;
    double high = std::numbers::pi / 2;
    for (int halving = 0; halving < 52; ++halving) {
        const double u = std::midpoint(low, high);
        (u < v * std::cos(u) ? low : high) = u;
    }
    return std::sqrt(inner * inner - std::pow(low / half_core, 2));
}

}  // namespace lightbench::twin
