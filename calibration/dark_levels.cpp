#include "calibration/dark_levels.hpp"

#include <cmath>
#include <iterator>

namespace lightbench::calibration {

bool same_exposure(Duration one, Duration other) { return abs(one - other) <= 1e-3 * one; }

void DarkLevels::add(Duration exposure, double level) {
    std::erase_if(levels_, [&](const auto& known) { return same_exposure(known.first, exposure); });
    levels_[exposure] = level;
}

std::optional<double> DarkLevels::at(Duration exposure) const {
    constexpr double widest_ratio = 2;
    const auto above = levels_.lower_bound(exposure);
    if (above != levels_.end() && same_exposure(above->first, exposure)) return above->second;
    if (above == levels_.begin()) return std::nullopt;
    const auto below = std::prev(above);
    if (same_exposure(below->first, exposure)) return below->second;
    if (above == levels_.end() || above->first > widest_ratio * below->first) return std::nullopt;
    return std::lerp(below->second, above->second, (exposure - below->first) / (above->first - below->first));
}

}  // namespace lightbench::calibration
