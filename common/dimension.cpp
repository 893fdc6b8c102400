#include "common/dimension.hpp"

#include <cmath>

namespace lightbench {

std::optional<Dimension> Dimension::raised(double exponent) const {
    constexpr double highest = 64;
    Dimension result{.is_fraction = is_fraction && exponent > 0};
    for (std::size_t base = 0; base < bases; ++base) {
        if (half_powers[base] == 0) continue;
        const double exact = half_powers[base] * exponent;
        if (!(std::abs(exact) <= highest) || std::abs(exact - std::round(exact)) > 1e-9) return std::nullopt;
        result.half_powers[base] = static_cast<std::int16_t>(std::lround(exact));
    }
    return result;
}

}  // namespace lightbench
