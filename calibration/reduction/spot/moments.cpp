#include "calibration/reduction/spot/moments.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <opencv2/imgproc.hpp>

#include "calibration/reduction/simd.hpp"

namespace lightbench::calibration::spot {

/// The sums of the values times 1, x and x^2, where the first lies at `first_x`.
LIGHTBENCH_VECTORISED std::array<float, 3> row_moments(const float* values, int count, float first_x) {
    float total = 0;
    float first = 0;
    float second = 0;
    for (int index = 0; index < count; ++index) {
        const float x = first_x + static_cast<float>(index);
        total += values[index];
        first += values[index] * x;
        second += values[index] * x * x;
    }
    return {total, first, second};
}

namespace {

/// An area is drawn for a spot that is blurred by this variance, so that it holds some pixels however small that is.
constexpr double least_variance = 0.1;

using Interval = std::pair<double, double>;

/// `columns` gives the part of a row that counts, with both relative to `origin`.
template <class Columns>
Moments sum_moments(const cv::Mat_<float>& light, cv::Point2d origin, Columns columns) {
    Moments sums;
    for (int row = 0; row < light.rows; ++row) {
        const double y = row - origin.y;
        const auto [low, high] = columns(y);
        const int first = cvCeil(std::clamp<double>(origin.x + low, 0, light.cols));
        const int last = cvFloor(std::clamp<double>(origin.x + high, -1, light.cols - 1));
        if (first > last) continue;
        const auto [total, by_x, by_xx] =
            row_moments(light[row] + first, last - first + 1, static_cast<float>(first - origin.x));
        sums.total += total;
        sums.centre += cv::Point2d(by_x, total * y);
        sums.xx += by_xx;
        sums.xy += by_x * y;
        sums.yy += total * y * y;
    }
    const cv::Point2d mean = sums.centre / sums.total;
    return {sums.total, origin + mean, sums.xx / sums.total - mean.x * mean.x, sums.xy / sums.total - mean.x * mean.y,
            sums.yy / sums.total - mean.y * mean.y};
}

Moments moments_in(const Patch& patch, const Moments& spot, Area area) {
    if (area == Area::tight) {
        return sum_moments(patch.light, spot.centre, [&](double y) {
            const double squared = (16 - y * y / spot.yy) * (spot.xx - spot.xy * spot.xy / spot.yy);
            const double middle = y * spot.xy / spot.yy;
            return squared < 0 ? Interval(1, -1) : Interval(middle - std::sqrt(squared), middle + std::sqrt(squared));
        });
    }
    const cv::Point2d along(std::cos(spot.angle()), std::sin(spot.angle()));
    const std::array sides{std::pair(along, 6 * spot.major()),
                           std::pair(cv::Point2d(-along.y, along.x), 6 * spot.minor())};
    return sum_moments(patch.light, spot.centre, [&](double y) {
        Interval common(-1e9, 1e9);
        for (const auto& [normal, half] : sides) {
            const double run = std::copysign(std::max(std::abs(normal.x), 1e-9), normal.x);
            const double middle = -y * normal.y / run;
            common = {std::max(common.first, middle - half / std::abs(run)),
                      std::min(common.second, middle + half / std::abs(run))};
        }
        return common;
    });
}

}  // namespace

std::optional<Moments> find_spot(const Patch& patch) {
    struct Peak {
        cv::Mat_<float> smooth;
        int scale = 1;
        cv::Point place;
        double height = 0;
        double noise = 0;
    };
    Peak best;
    for (Peak peak{.smooth = patch.light, .noise = patch.noise}; std::min(peak.smooth.rows, peak.smooth.cols) >= 6;) {
        peak.place = brightest_in(peak.smooth);
        peak.height = peak.smooth(peak.place);
        // However wide it is, what stays below the noise of a pixel is uneven background.
        const bool is_clear = peak.height > 7 * peak.noise + patch.noise * patch.bin;
        // Width counts for something, so that a clump of hot pixels loses against a spot.
        if (is_clear && peak.height * std::sqrt(peak.scale) > best.height * std::sqrt(best.scale)) best = peak;
        cv::Mat_<float> smaller;
        cv::pyrDown(peak.smooth, smaller);
        const int scale = 2 * peak.scale;
        // At the edges, mirroring averages over fewer pixels. This allows for that.
        peak = {.smooth = smaller, .scale = scale, .noise = 0.75 * patch.noise / scale};
    }
    if (best.smooth.empty()) return std::nullopt;
    const double cut = std::max(best.height * std::exp(-2), std::min(2 * best.noise, best.height / 2));
    cv::Mat_<std::uint8_t> bright = best.smooth > cut;
    cv::Rect bounds;
    cv::floodFill(bright, best.place, 1, &bounds, 0, 0, 8);
    cv::Mat_<float> core(bounds.size(), 0);
    best.smooth(bounds).copyTo(core, bright(bounds) == 1);
    const Moments found = sum_moments(core, {}, [](double) { return Interval(0, 1e9); });
    // What a Gaussian keeps of its variance when it is cut off at this share of its height.
    const double share = cut / best.height;
    const double kept = 1 + share * std::log(share) / (1 - share);
    const double area = best.scale * best.scale;
    const Moments smooth{found.total * area / (1 - share), (found.centre + cv::Point2d(bounds.tl())) * best.scale,
                         found.xx * area / kept, found.xy * area / kept, found.yy * area / kept};
    const double smoothing = (area - 1) / 3;
    const double narrowest = std::pow(smooth.minor(), 2);
    return smooth.blurred(std::max(-smoothing, std::max(smoothing / 2, 0.25) - narrowest));
}

std::optional<Settled> settle(const Patch& patch, const Moments& start, Area area) {
    Moments spot = start;
    for (int round = 0; round < 30; ++round) {
        const Moments next = moments_in(patch, spot.blurred(least_variance), area);
        if (!next.is_sound() || !patch.bounds().contains(next.centre)) return std::nullopt;
        const double error = noise_gain(area) * patch.noise * std::sqrt(next.major() * next.minor()) / next.total;
        const double change =
            std::max({std::abs(next.major() / spot.major() - 1), std::abs(next.minor() / spot.minor() - 1),
                      cv::norm(next.centre - spot.centre) / next.major()});
        spot = next;
        // Pixels that fall in and out of the area keep the result moving, by a part of its error.
        if (round > 0 && change < std::max(0.001, error * round / 10)) return Settled{spot, error};
    }
    return std::nullopt;
}

}  // namespace lightbench::calibration::spot
