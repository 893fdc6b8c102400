#include "calibration/reduction/aperture.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace lightbench::calibration {
namespace {

/// How much of the pixel at `place` lies within `half` of `centre`.
double overlap(int place, double centre, double half) {
    return std::max(0.0, std::min(place + 0.5, centre + half) - std::max(place - 0.5, centre - half));
}

/// The first pixel that a stretch touches, and their number. An edge that rounding alone moves stays where it is.
std::pair<int, int> pixels_under(double centre, double size) {
    const auto first = static_cast<int>(std::floor(centre - size / 2 + 0.5 + 1e-6));
    const auto end = static_cast<int>(std::ceil(centre + size / 2 + 0.5 - 1e-6));
    return {first, std::max(1, end - first)};
}

double share_in_disc(const Aperture& disc, int row, int column) {
    constexpr int strips = 32;
    const double radius = disc.width / 2;
    const double beyond = std::sqrt(std::pow(column - disc.x, 2) + std::pow(row - disc.y, 2)) - radius;
    if (std::abs(beyond) > 0.71) return beyond < 0 ? 1 : 0;
    double sum = 0;
    for (int strip = 0; strip < strips; ++strip) {
        const double up = row - 0.5 + (strip + 0.5) / strips - disc.y;
        sum += overlap(column, disc.x, std::sqrt(std::max(0.0, radius * radius - up * up)));
    }
    return sum / strips;
}

}  // namespace

Window Aperture::bounds() const {
    const auto [top, rows] = pixels_under(y, height);
    const auto [left, columns] = pixels_under(x, width);
    return {top, left, {rows, columns}};
}

Image Aperture::weights() const {
    const auto [top, left, shape] = bounds();
    Image weights(shape);
    for (int row = top; row < top + shape.rows; ++row) {
        for (int column = left; column < left + shape.columns; ++column) {
            weights(row - top, column - left) =
                static_cast<float>(is_round ? share_in_disc(*this, row, column)
                                            : overlap(row, y, height / 2) * overlap(column, x, width / 2));
        }
    }
    return weights;
}

double weighted_sum(const Counts& counts, const Image& weights) {
    std::vector<float> row(weights.columns());
    double sum = 0;
    for (int y = 0; y < weights.rows(); ++y) {
        counts.read_row(counts.window().top + y, counts.window().left, row);
        sum += std::inner_product(row.begin(), row.end(), weights.row(y), 0.0);
    }
    return sum;
}

}  // namespace lightbench::calibration
