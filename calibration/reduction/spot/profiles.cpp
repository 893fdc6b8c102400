#include "calibration/reduction/spot/profiles.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "calibration/reduction/centroid.hpp"
#include "common/parabola.hpp"
#include "common/quantile.hpp"

namespace lightbench::calibration {
namespace spot {
namespace {

/// The square of a Gaussian's FWHM, over its variance.
constexpr double fwhm_squared = 8 * std::numbers::ln2;

/// The noise in the brighter half of a spot, which shot noise makes larger than the background's.
double noise_at_top(const Patch& patch, const cv::Mat_<float>& light, double height) {
    // Second differences along both axes leave 6 times the noise, and next to nothing of the spot.
    const auto bend = [&](int y, int x) { return light(y, x - 1) - 2 * light(y, x) + light(y, x + 1); };
    std::vector<float> sizes;
    const int stride = std::max(1, light.rows / 40);
    for (int y = 1; y + 1 < light.rows; y += stride) {
        for (int x = 1; x + 1 < light.cols; x += stride) {
            if (light(y, x) > height / 2) sizes.push_back(std::abs(bend(y - 1, x) - 2 * bend(y, x) + bend(y + 1, x)));
        }
    }
    return std::max(patch.noise, sizes.size() < 30 ? 0 : deviation_over_median * quantile_of(sizes, 0.5) / 6);
}

/// The standard deviation of the least blur that keeps noise from raising the peak and fraying the flanks.
double smoothing_for(double relative_noise, const Moments& spot) {
    const auto reaching = [&](double noise) { return relative_noise / noise * std::numbers::inv_sqrtpi / 2; };
    const double harmless = std::max(spot.minor() / 4, 0.6);
    const double wanted = std::min(spot.minor() / 2, std::max(std::min(reaching(0.003), harmless), reaching(0.03)));
    // Pixels are too coarse for a narrower Gaussian.
    return wanted < 0.55 ? 0 : wanted;
}

/// The parabola through the logarithms at `index` and beside it, which is exact for a Gaussian.
std::optional<Parabola> logarithms_at(const std::vector<float>& cut, int index, double least) {
    if (index < 1 || index + 1 >= std::ssize(cut) || std::min(cut[index - 1], cut[index + 1]) < least) return {};
    return Parabola{std::log(cut[index - 1]), std::log(cut[index]), std::log(cut[index + 1])};
}

/// Where the cut first reaches `level`.
std::optional<double> first_crossing(const std::vector<float>& cut, double level) {
    const auto index =
        static_cast<int>(std::ranges::find_if(cut, [&](float value) { return value >= level; }) - cut.begin());
    if (index == 0 || index == std::ssize(cut)) return std::nullopt;
    const auto curve = logarithms_at(cut, index, level / 50);
    if (!curve) return index - (cut[index] - level) / (cut[index] - cut[index - 1]);
    double below = -1;
    double above = 0;
    while (above - below > 1e-4) {
        const double middle = (below + above) / 2;
        (curve->at(middle) < std::log(level) ? below : above) = middle;
    }
    return index + above;
}

std::optional<double> fwhm_of(std::vector<float> cut, double spot_height) {
    const auto top = static_cast<int>(std::ranges::max_element(cut) - cut.begin());
    if (cut[top] < spot_height / 4) return std::nullopt;
    const auto curve = logarithms_at(cut, top, cut[top] / 100);
    const double half = (curve ? std::exp(curve->at(curve->top())) : cut[top]) / 2;
    const auto from_start = first_crossing(cut, half);
    std::ranges::reverse(cut);
    const auto from_end = first_crossing(cut, half);
    if (!from_start || !from_end) return std::nullopt;
    return static_cast<double>(cut.size() - 1) - *from_start - *from_end;
}

constexpr double ring_ratio = 1.5;

double first_radius(const Moments& spot) { return 4 * spot.blurred(0.1).major(); }

/// Calls `visit(y, first, count)` for each run of pixels that lie between two radii.
template <class Visit>
void for_each_run(const Patch& patch, cv::Point2d centre, double inner, double outer, Visit visit) {
    for (int y = 0; y < patch.light.rows; ++y) {
        const double up = std::pow(y - centre.y, 2);
        if (up >= outer * outer) continue;
        const double near = std::sqrt(std::max(0.0, inner * inner - up));
        const double far = std::sqrt(outer * outer - up);
        for (const auto& [from, to] : {std::pair(-far, -near), {near, far}}) {
            const int first = std::max(0, cvCeil(centre.x + from));
            const int count = std::min(patch.light.cols, cvCeil(centre.x + to)) - first;
            if (count > 0) visit(y, first, count);
        }
    }
}

struct RingSum {
    bool is_clear(const Patch& patch) const { return light > 3 * patch.noise * std::sqrt(pixels); }

    double light = 0;
    double pixels = 0;
};

RingSum sum_ring(const Patch& patch, cv::Point2d centre, double inner, double outer) {
    RingSum sum;
    for_each_run(patch, centre, inner, outer, [&](int y, int first, int count) {
        sum.light += std::accumulate(patch.light[y] + first, patch.light[y] + first + count, 0.0F);
        sum.pixels += count;
    });
    return sum;
}

}  // namespace

Cuts cuts_through(const Patch& patch, const Moments& spot) {
    const cv::Rect near = spot.blurred(0.25).bounds(3.5) & patch.bounds();
    const cv::Mat_<float> light = patch.light(near);
    Cuts cuts{.height = light(brightest_in(light))};
    const double smoothing = smoothing_for(noise_at_top(patch, light, cuts.height) / cuts.height, spot);
    cv::Mat_<float> smooth = smoothing > 0 ? cv::Mat_<float>() : light;
    if (smoothing > 0) {
        cv::GaussianBlur(light, smooth, {}, smoothing);
        cuts.height = smooth(brightest_in(smooth));
    }
    const cv::Mat_<float> upper_half = cv::max(smooth - cuts.height / 2, 0);
    const cv::Rect lit = cv::boundingRect(upper_half > 0);
    if (lit.empty()) return cuts;
    const cv::Point2d middle = centroid_of(upper_half(lit)) + cv::Point2d(lit.tl());
    cuts.middle = middle + cv::Point2d(near.tl());
    for (const int axis : {0, 1}) {
        const double place = axis == 0 ? middle.y : middle.x;
        const int last = (axis == 0 ? smooth.rows : smooth.cols) - 1;
        const auto line = [&](int index) { return axis == 0 ? smooth.row(index) : smooth.col(index); };
        const int before = std::clamp(cvFloor(place), 0, last);
        const double between = place - before;
        const auto seen =
            fwhm_of(cv::Mat(line(before) * (1 - between) + line(std::min(before + 1, last)) * between), cuts.height);
        if (!seen) continue;
        // Blur widens the cut through a Gaussian by this much. Blur across the cut counts where the spot is turned.
        const double added = patch.blur + smoothing * smoothing;
        const double across = axis == 0 ? spot.yy : spot.xx;
        const double turned = spot.xy * spot.xy *
                              (1 / std::max(across - patch.blur, across / 2) -
                               1 / (across + smoothing * smoothing + between * (1 - between)));
        cuts.fwhm.at(axis) = std::sqrt(std::max(*seen * *seen - fwhm_squared * (added + turned), *seen * *seen / 4));
    }
    return cuts;
}

double light_at_edge(const Patch& patch, const Moments& spot) {
    const auto [width, height] = patch.light.size();
    const int length = std::max(1, cvRound(spot.minor()));
    double brightest = 0;
    for (const cv::Rect edge :
         {cv::Rect(0, 0, width, 1), {0, height - 1, width, 1}, {0, 0, 1, height}, {width - 1, 0, 1, height}}) {
        const cv::Rect near = edge & spot.blurred(0.25).bounds(4);
        if (near.empty()) continue;
        cv::Mat smooth;
        cv::blur(patch.light(near).clone(), smooth, near.height == 1 ? cv::Size(length, 1) : cv::Size(1, length));
        double level = 0;
        cv::minMaxLoc(smooth, nullptr, &level);
        brightest = std::max(brightest, level - 4 * patch.noise / std::sqrt(length));
    }
    return brightest;
}

double pedestal_under(const Patch& patch, const Moments& spot) {
    const double radius = first_radius(spot);
    const RingSum inner = sum_ring(patch, spot.centre, radius, ring_ratio * radius);
    const RingSum outer = sum_ring(patch, spot.centre, ring_ratio * radius, ring_ratio * ring_ratio * radius);
    // Even an Airy spot's wings put less light into each ring than into the one before.
    return outer.is_clear(patch) && outer.light > inner.light && inner.is_clear(patch) ? inner.light / inner.pixels : 0;
}

EncircledEnergy encircled_energy(const Patch& patch, const Moments& spot) {
    double radius = first_radius(spot);
    double total = sum_ring(patch, spot.centre, 0, radius).light;
    for (double last_gain = total;; radius *= ring_ratio) {
        const RingSum ring = sum_ring(patch, spot.centre, radius, ring_ratio * radius);
        if (!ring.is_clear(patch) || ring.light < 1e-4 * total || ring.light > last_gain) break;
        total += last_gain = ring.light;
    }
    constexpr int steps_a_pixel = 4;
    std::vector<double> rings(static_cast<std::size_t>(steps_a_pixel * (radius + 1)));
    std::vector<int> steps(patch.light.cols);
    for_each_run(patch, spot.centre, 0, radius, [&](int y, int first, int count) {
        const auto first_x = static_cast<float>(first - spot.centre.x);
        const auto up = static_cast<float>(y - spot.centre.y);
        for (int index = 0; index < count; ++index) {
            const float x = first_x + static_cast<float>(index);
            steps[index] = static_cast<int>(steps_a_pixel * std::sqrt(x * x + up * up));
        }
        const float* row = patch.light[y] + first;
        for (int index = 0; index < count; ++index) rings[steps[index]] += row[index];
    });
    // Each pixel's light is spread over a pixel's width in radius. Radii then shrink by what that and the patch's own
    // blur have added to a Gaussian.
    const double variance = (spot.xx + spot.yy) / 2;
    const double shrink = std::sqrt(std::max(variance - patch.blur, variance / 4) / (variance + 1.0 / 24));
    EncircledEnergy energy{total * patch.bin * patch.bin, shrink * patch.bin / steps_a_pixel, {0}};
    std::partial_sum(rings.begin(), rings.end(), rings.begin());
    const auto within = [&](int step) { return step < 1 ? 0 : rings[std::min<std::size_t>(step, rings.size()) - 1]; };
    for (int step = 1; step < std::ssize(rings) + 3; ++step) {
        const double ends = (within(step - 2) + within(step + 2)) / 2;
        energy.shares.push_back((ends + within(step - 1) + within(step) + within(step + 1)) / (4 * total));
    }
    return energy;
}

}  // namespace spot

double EncircledEnergy::share_within(double radius) const {
    const double place = radius / step;
    if (place >= static_cast<double>(shares.size() - 1)) return 1;
    const auto index = static_cast<std::size_t>(place);
    return std::clamp(std::lerp(shares[index], shares[index + 1], place - static_cast<double>(index)), 0.0, 1.0);
}

double EncircledEnergy::radius_holding(double share) const {
    const auto reached = std::find_if(shares.begin() + 1, shares.end() - 1, [&](double each) { return each >= share; });
    const double short_by = *reached > share ? (*reached - share) / (*reached - *(reached - 1)) : 0;
    return step * (static_cast<double>(reached - shares.begin()) - short_by);
}

}  // namespace lightbench::calibration
