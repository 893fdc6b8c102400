#include "calibration/reduction/spot/background.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "calibration/reduction/pixels.hpp"
#include "common/quantile.hpp"

namespace lightbench::calibration::spot {
namespace {

constexpr int tiles_across = 20;

struct Tile {
    cv::Point2d centre;
    double mean = 0;
    double distance = 0;  ///< From the spot, in its standard deviations.
    double residual = 0;
};

struct Tiling {
    std::vector<Tile> tiles;
    double noise = 0;  ///< Of a tile's mean.
};

Tiling tiling_of(const Patch& patch) {
    const cv::Size size = patch.light.size();
    const cv::Size count(std::clamp(size.width / 2, 1, tiles_across), std::clamp(size.height / 2, 1, tiles_across));
    const auto corner = [&](int x, int y) {
        return cv::Point(x * size.width / count.width, y * size.height / count.height);
    };
    Tiling tiling{.noise = patch.noise * std::sqrt(static_cast<double>(count.area()) / size.area())};
    for (int y = 0; y < count.height; ++y) {
        std::vector<float> sums(size.width);
        for (int row = corner(0, y).y; row < corner(0, y + 1).y; ++row)
            std::transform(sums.begin(), sums.end(), patch.light[row], sums.begin(), std::plus());
        for (int x = 0; x < count.width; ++x) {
            const cv::Rect tile(corner(x, y), corner(x + 1, y + 1));
            const double sum = std::accumulate(sums.begin() + tile.x, sums.begin() + tile.br().x, 0.0);
            tiling.tiles.push_back({cv::Point2d(tile.tl() + tile.br() - cv::Point(1, 1)) / 2, sum / tile.area()});
        }
    }
    return tiling;
}

/// Fits a plane to the tiles whose residual is at most `highest`, and gives every tile its new residual. With `wings`,
/// a Gaussian's wings are fitted too, so that they do not raise the plane.
Plane fit_plane(std::vector<Tile>& tiles, double highest, cv::Size size, bool wings) {
    const auto terms = [&](const Tile& tile) {
        return cv::Vec4d(1, tile.centre.x / size.width, tile.centre.y / size.height,
                         wings ? std::exp(-tile.distance * tile.distance / 2) : 0);
    };
    cv::Matx44d normal;
    cv::Vec4d right;
    for (const Tile& tile : tiles) {
        if (tile.residual > highest) continue;
        const cv::Vec4d row = terms(tile);
        normal += row * row.t();
        right += row * tile.mean;
    }
    const cv::Vec4d solution = normal.solve(right, cv::DECOMP_SVD);
    for (Tile& tile : tiles) tile.residual = tile.mean - terms(tile).dot(solution);
    return {solution[0], {solution[1] / size.width, solution[2] / size.height}};
}

template <class Measure>
double quantile_over(const std::vector<Tile>& tiles, double share, Measure measure) {
    std::vector<double> values;
    values.reserve(tiles.size());
    for (const Tile& tile : tiles) values.push_back(std::invoke(measure, tile));
    return quantile_of(values, share);
}

/// The standard deviation of the residuals, were they normal. A few bright tiles do not sway it.
double scatter_of(const std::vector<Tile>& tiles) {
    return deviation_over_median * quantile_over(tiles, 0.5, [](const Tile& tile) { return std::abs(tile.residual); });
}

}  // namespace

Plane rough_background(const Patch& patch) {
    auto [tiles, noise] = tiling_of(patch);
    Plane plane = fit_plane(tiles, 0, patch.light.size(), false);
    // Light only adds, so leaving out what lies above the plane brings it down to the background.
    for (int round = 0; round < 6; ++round) {
        const double highest = std::max(2.5 * noise, quantile_over(tiles, 0.15, &Tile::residual));
        plane = fit_plane(tiles, highest, patch.light.size(), false);
    }
    return plane;
}

Background background_around(const Patch& patch, const Moments& spot) {
    constexpr double clear_of_wings = 5;
    auto [tiles, noise] = tiling_of(patch);
    for (Tile& tile : tiles) tile.distance = spot.distance_to(tile.centre);
    // The farther half of the patch; or, if the spot reaches into that, what is left beyond it, but at least a fifth.
    const double nearest = std::clamp(clear_of_wings, quantile_over(tiles, 0.5, &Tile::distance),
                                      quantile_over(tiles, 0.8, &Tile::distance));
    std::erase_if(tiles, [&](const Tile& tile) { return tile.distance < nearest; });
    const bool wings = nearest < clear_of_wings;
    Plane plane = fit_plane(tiles, 0, patch.light.size(), wings);
    // Other spots are left out.
    for (int round = 0; round < 4; ++round)
        plane = fit_plane(tiles, 3.5 * std::max(noise, scatter_of(tiles)), patch.light.size(), wings);
    return {plane, scatter_of(tiles) < 1.5 * noise};
}

Plane unlit_baseline(const Counts& counts, const Patch& patch) {
    constexpr double corner_share = 0.035;
    const cv::Rect& window = patch.window;
    const cv::Point2d fitted = patch.background.slope;
    const double change = std::abs(fitted.x) * patch.light.cols + std::abs(fitted.y) * patch.light.rows;
    const cv::Point2d slope = change > patch.noise * patch.bin ? fitted : cv::Point2d();
    const auto level_part = [&](const cv::Rect& part) {
        Patch result(counts, part, 1, 0);
        result.subtract({slope.dot(cv::Point2d(part.tl()) - patch.origin()) / patch.bin, slope / patch.bin});
        return result;
    };
    const cv::Size corner(std::max(4, static_cast<int>(corner_share * window.width)),
                          std::max(4, static_cast<int>(corner_share * window.height)));
    cv::Mat_<float> corners;
    for (const int x : {window.x, window.br().x - corner.width}) {
        for (const int y : {window.y, window.br().y - corner.height})
            corners.push_back(level_part({{x, y}, corner}).light);
    }
    cv::Scalar level;
    cv::Scalar deviation;
    cv::meanStdDev(corners, level, deviation);
    const auto threshold = static_cast<float>(level[0] + 3 * deviation[0]);
    const auto usual = static_cast<float>(level[0]);
    double sum = 0;
    double count = 0;
    // A binned patch is large, and some of its rows are sample enough.
    for (int y = window.y; y < window.br().y; y += patch.bin * patch.bin) {
        const Patch row = level_part({window.x, y, window.width, 1});
        float row_sum = 0;
        int row_count = 0;
        for (const float value : row.pixels.values()) {
            row_sum += value <= threshold ? value - usual : 0;
            row_count += value <= threshold ? 1 : 0;
        }
        sum += row_sum;
        count += row_count;
    }
    return {usual + sum / std::max(count, 1.0) - patch.background.level, slope - fitted};
}

}  // namespace lightbench::calibration::spot
