#include "daemon/analysis/levels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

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

/// Mean counts per second above `dark`, the level at the frames' exposure. Refuses frames that clip enough to bias it.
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

class Levels final : public Analysis {
public:
    Levels(const std::string& camera, const SensorFormat& format, bool has_dark_calibration)
        : camera_(camera),
          has_dark_calibration_(has_dark_calibration),
          has_rate_(!format.floats),
          exposure_{.name = camera + ".exposure", .dimension = Dimension::time},
          mean_(result_column(camera + ".mean", format.floats.value_or(Dimension::number))),
          peak_(result_column(camera + ".peak", format.floats.value_or(Dimension::number))),
          clipped_(result_column(camera + ".clipped", Dimension::fraction)),
          rate_(result_column(camera + ".rate", Dimension::count_rate)) {}

    std::vector<std::string> inputs() const override { return {camera_}; }
    std::vector<store::Column> outputs() const override {
        std::vector columns{exposure_, mean_, peak_, clipped_};
        if (has_rate_) columns.push_back(rate_);
        return columns;
    }

    void compute(Observation& observation) override {
        const Capture* capture = observation.capture(camera_);
        if (capture == nullptr) return;
        const calibration::FrameLevels levels = levels_over(capture->frames, capture->format);
        const Duration exposure = capture->frames.front().exposure;
        observation.put(exposure_, exposure.si());
        observation.put(mean_, levels.mean);
        observation.put(peak_, levels.peak);
        observation.put(clipped_, levels.clipped);
        const bool has_darks = capture->dark_level || !capture->dark.empty();
        if (!has_rate_ || !has_darks || observation.kind == PointKind::dark || exposure == 0_s) return;
        if (!capture->dark_level && has_dark_calibration_) return;
        try {
            if (!capture->dark_level)
                throw Error(Cause::bad_input, "no dark frame was exposed for " + to_string(exposure),
                            "Add one before it");
            observation.put(rate_, rate_of(capture->frames, capture->format, levels, *capture->dark_level).si());
        } catch (const Error& error) {
            throw error.about("no " + rate_.name);
        }
    }

private:
    std::string camera_;
    bool has_dark_calibration_;
    bool has_rate_;  ///< Floats need not grow with the exposure.
    store::Column exposure_, mean_, peak_, clipped_, rate_;
};

}  // namespace

calibration::FrameLevels levels_over(std::span<const Frame> frames, const SensorFormat& format) {
    calibration::FrameLevels all{.peak = NAN};
    for (const Frame& frame : frames) {
        const calibration::FrameLevels levels = calibration::levels_of(frame.pixels, format);
        all.mean += levels.mean / static_cast<double>(frames.size());
        all.peak = std::fmax(all.peak, levels.peak);
        all.clipped = std::max(all.clipped, levels.clipped);
    }
    return all;
}

std::shared_ptr<Analysis> make_levels(const std::string& camera, const SensorFormat& format,
                                      bool has_dark_calibration) {
    return std::make_shared<Levels>(camera, format, has_dark_calibration);
}

}  // namespace lightbench::daemon
