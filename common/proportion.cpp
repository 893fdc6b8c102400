#include "common/proportion.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace lightbench {

std::pair<double, double> Proportion::interval() const {
    constexpr double z = 1.959964;
    const auto count = static_cast<double>(trials);
    const double middle = (static_cast<double>(successes) + z * z / 2) / (count + z * z);
    const double half = z * std::sqrt(count * share() * (1 - share()) + z * z / 4) / (count + z * z);
    return {std::max(0.0, middle - half), std::min(1.0, middle + half)};
}

std::string to_string(const Proportion& proportion) {
    const auto [low, high] = proportion.interval();
    return fmt::format("{:.1f} % ({} of {}; 95 % interval {:.1f} to {:.1f} %)", 100 * proportion.share(),
                       proportion.successes, proportion.trials, 100 * low, 100 * high);
}

}  // namespace lightbench
