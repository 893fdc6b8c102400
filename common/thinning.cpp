#include "common/thinning.hpp"

#include <algorithm>
#include <span>

namespace lightbench {

std::vector<Series::Point> thinned(const std::vector<Series::Point>& points) {
    constexpr std::size_t most_points = 1600;
    if (points.size() <= most_points) return points;
    const std::size_t stretch = 2 * points.size() / most_points + 1;
    std::vector<Series::Point> kept;
    for (std::size_t start = 0; start < points.size(); start += stretch) {
        const auto part = std::span(points).subspan(start, std::min(stretch, points.size() - start));
        auto lowest = part.begin();
        auto highest = part.begin();
        for (auto point = part.begin(); point != part.end(); ++point) {
            if (point->y < lowest->y || !std::isfinite(lowest->y)) lowest = point;
            if (point->y > highest->y || !std::isfinite(highest->y)) highest = point;
        }
        kept.push_back(*std::min(lowest, highest));
        kept.push_back(*std::max(lowest, highest));
    }
    return kept;
}

}  // namespace lightbench
