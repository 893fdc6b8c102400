#include "daemon/plan/interleaving.hpp"

#include <numeric>

namespace lightbench::daemon {
namespace {

std::int64_t count_before(std::int64_t steps, std::int64_t every) {
    return every == 0 ? 0 : (steps + every - 1) / every;
}

}  // namespace

std::int64_t Interleaving::points_for(std::int64_t steps) const {
    return steps + count_before(steps, dark_every) + count_before(steps, calibration_every) +
           count_before(steps, reference_every);
}

std::pair<std::int64_t, PointKind> Interleaving::locate(std::int64_t point) const {
    if (dark_every == 0 && calibration_every == 0 && reference_every == 0) return {point, PointKind::measure};
    std::int64_t step = 0;
    for (std::int64_t beyond = point + 1; beyond - step > 1;) {
        const std::int64_t middle = std::midpoint(step, beyond);
        (points_for(middle) <= point ? step : beyond) = middle;
    }
    std::int64_t next = points_for(step);
    for (const auto& [every, kind] : {std::pair(dark_every, PointKind::dark),
                                      {calibration_every, PointKind::calibration},
                                      {reference_every, PointKind::reference}}) {
        if (every != 0 && step % every == 0 && next++ == point) return {step, kind};
    }
    return {step, PointKind::measure};
}

}  // namespace lightbench::daemon
