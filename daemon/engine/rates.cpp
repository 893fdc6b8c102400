#include "daemon/engine/rates.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/error.hpp"

namespace lightbench::daemon {
namespace {

constexpr double most_of_the_pixels = 0.001;
constexpr double most_of_the_signal = 0.02;
/// An automatic exposure lets this many of the brightest pixels clip.
constexpr int few_pixels = 20;

/// Lone ones are left out: they are hot, and clip in the dark too.
int clipped_in_patches(const RawImage& pixels, const SensorFormat& format) {
    const auto ceilings = calibration::levels_of(pixels, format).ceilings;
    const int step = format.mosaic == Mosaic::mono ? 1 : 2;
    const auto clips = [&](int y, int x) {
        return x >= 0 && x < pixels.columns() && y >= 0 && y < pixels.rows() &&
               pixels(y, x) >= ceilings.at(2 * (y & 1) + (x & 1));
    };
    int count = 0;
    for (int y = 0; y < pixels.rows(); ++y) {
        for (int x = 0; x < pixels.columns(); ++x) {
            if (clips(y, x) && (clips(y, x - step) || clips(y, x + step) || clips(y - step, x) || clips(y + step, x)))
                ++count;
        }
    }
    return count;
}

}  // namespace

calibration::FrameLevels levels_over(std::span<const Frame> frames, const SensorFormat& format) {
    calibration::FrameLevels all;
    for (const Frame& frame : frames) {
        const calibration::FrameLevels levels = calibration::levels_of(*frame.pixels, format);
        all.mean += levels.mean / static_cast<double>(frames.size());
        all.peak = std::max(all.peak, levels.peak);
        all.clipped = std::max(all.clipped, levels.clipped);
    }
    return all;
}

Frequency rate_of(std::span<const Frame> frames, const SensorFormat& format, const calibration::FrameLevels& levels,
                  double dark) {
    const auto pixels = static_cast<double>(format.shape.size());
    const double signal = levels.mean - dark;
    // A small spot can lose most of its light in a tiny share of the frame.
    const auto is_too_many = [&](double count) {
        return count > most_of_the_pixels * pixels ||
               (count > few_pixels && count / pixels * (levels.peak - dark) > most_of_the_signal * signal);
    };
    const auto clips = [&](const Frame& frame) { return is_too_many(clipped_in_patches(*frame.pixels, format)); };
    if (is_too_many(levels.clipped * pixels) && std::ranges::any_of(frames, clips)) {
        throw Error(Cause::out_of_range, fmt::format("{:.3g} % of the pixels clip", 100 * levels.clipped),
                    "Shorten the exposure, or lower the power");
    }
    return Frequency::from_si(signal / frames.front().exposure.si());
}

}  // namespace lightbench::daemon
