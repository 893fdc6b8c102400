#include "drivers/checkup/linearity.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <ranges>

namespace lightbench::drivers {
namespace {

constexpr Range<Duration> exposures_to_try{50_us, 500_ms};
constexpr std::size_t most_pixels = 1 << 18;
/// Of the longest exposure that does not clip.
constexpr std::array shares{1 / 16.0, 0.25, 0.5, 0.75, 1.0};
/// Of the whole rise. A gamma of 0.8 gives twice this.
constexpr double worst_bend = 0.025;

/// Pixels from all over a frame. One that has no value counts as clipped.
struct Sample {
    std::vector<float> values;
    Duration exposure;

    /// The level of the brightest part, leaving out a few hot pixels.
    double bright_level() const {
        std::vector<float> sorted = values;
        const auto bright = sorted.end() - 1 - std::ssize(sorted) / 1000;
        std::ranges::nth_element(sorted, bright);
        return *bright;
    }
    double mean_at(const std::vector<std::size_t>& places) const {
        double sum = 0;
        for (const std::size_t place : places) sum += values[place];
        return sum / static_cast<double>(places.size());
    }
};

Task<Sample> take(Camera* camera, Duration exposure) {
    const Frame frame =
        co_await camera->capture(std::clamp(exposure, camera->exposure_range().low, camera->exposure_range().high));
    Sample sample{{}, frame.exposure};
    frame.pixels.visit([&](const auto& pixels) {
        // An odd step visits every colour.
        const std::size_t step = pixels.size() / most_pixels | 1;
        for (std::size_t at = 0; at < pixels.size(); at += step) {
            const auto value = static_cast<float>(pixels.data()[at]);
            sample.values.push_back(std::isfinite(value) ? value : INFINITY);
        }
    });
    co_return sample;
}

NoReading unchecked(const std::string& why) {
    return NoReading("not checked: " + why,
                     "Let steady light from a lamp fall on the sensor, or run 'lightbench calibrate gain'");
}

/// The longest exposure that stays clear of clipping, and the pixels that are well lit by it.
struct Scene {
    Duration exposure;
    std::vector<std::size_t> lit;
};

Task<Scene> survey(Camera* camera) {
    const SensorFormat format = camera->format();
    const double full_scale = format.floats ? unbounded.high : std::ldexp(1, format.bits);
    const auto [shortest, longest] = camera->exposure_range();
    std::vector<Sample> ladder;
    std::vector<double> levels;
    for (Duration exposure = std::max(shortest, std::min(exposures_to_try.low, longest / 32));;
         exposure = exposure * 2) {
        ladder.push_back(co_await take(camera, exposure));
        levels.push_back(ladder.back().bright_level());
        const bool is_long = exposure * 2 > exposures_to_try.high && ladder.size() > 5;
        if (levels.back() >= 0.85 * full_scale || exposure * 2 > longest || is_long) break;
    }
    // A sensor can fill up well below its converter's full scale, so the highest level may already be clipped.
    const double black = levels.front();
    const double highest = std::ranges::max(levels);
    std::size_t top = levels.size() - 1;
    while (top > 0 && (levels[top] >= 0.85 * full_scale || levels[top] > std::lerp(black, highest, 0.9))) --top;
    if (top < 3 && levels.back() >= 0.85 * full_scale) throw unchecked("the light is too strong");
    if (top < 3 || levels[top] - black <= (format.floats ? 0 : 0.03 * full_scale))
        throw unchecked("too little light reaches the sensor");
    Scene scene{ladder[top].exposure};
    const Range<double> well_lit{std::midpoint(black, levels[top]), levels[top]};
    for (std::size_t place = 0; place < ladder[top].values.size(); ++place) {
        if (well_lit.contains(ladder[top].values[place])) scene.lit.push_back(place);
    }
    co_return scene;
}

}  // namespace

Task<std::string> check_linearity(Camera* camera) {
    const Scene scene = co_await survey(camera);
    struct Point {
        Duration exposure;
        double level = 0;
    };
    // Going up and then down cancels a drift, and shows how steady the light is.
    std::array<Point, shares.size()> points;
    for (std::size_t index = 0; index < shares.size(); ++index) {
        const Sample sample = co_await take(camera, scene.exposure * shares.at(index));
        points.at(index) = {sample.exposure, sample.mean_at(scene.lit)};
    }
    double scatter = 0;
    for (Point& point : std::views::reverse(points)) {
        const double again = (co_await take(camera, point.exposure)).mean_at(scene.lit);
        scatter = std::max(scatter, std::abs(again - point.level));
        point.level = std::midpoint(point.level, again);
    }
    // The black level is not known, so the line goes through both ends.
    const Point first = points.front();
    const Point last = points.back();
    const double rise = last.level - first.level;
    double bend = 0;
    for (const auto& [exposure, level] : points) {
        const double share = (exposure - first.exposure) / (last.exposure - first.exposure);
        bend = std::max(bend, std::abs(level - first.level - rise * share));
    }
    const std::string range = fmt::format("from {} to {}", to_string(first.exposure), to_string(last.exposure));
    const bool rises = std::isfinite(rise) && rise > 10 * scatter;
    if (rises && bend > worst_bend * rise + 2 * scatter) {
        throw Error(Cause::instrument,
                    fmt::format("the values depart from a straight line by {:.1f} % of their rise {}",
                                100 * bend / rise, range),
                    "Turn off the camera's gamma, look-up table, colour presets and automatic gain");
    }
    if (!rises || std::max(bend, scatter) > worst_bend * rise) throw unchecked("the light is too weak or unsteady");
    co_return fmt::format("within {:.1f} % {}", 100 * bend / rise, range);
}

}  // namespace lightbench::drivers
