// Photon transfer, as in EMVA 1288: shot noise makes the variance rise with the signal, and the slope is the gain.
// Pixels are grouped by their own level, so the light need not be even.
#include <fmt/format.h>

#include <opencv2/imgproc.hpp>

#include "calibration/exposure.hpp"
#include "calibration/procedures/procedures.hpp"
#include "calibration/reduction/pixels.hpp"
#include "common/svg_plot.hpp"

namespace lightbench::calibration {
namespace {

constexpr int bins = 40;
constexpr double least_pixels = 300;
constexpr double worst_nonlinearity = 0.05;

struct Bin {
    double pixels = 0;
    double signal = 0;
    double variance = 0;
};

/// Two lit frames and two dark ones, of one exposure.
struct Step {
    Duration exposure;
    cv::Mat_<float> level;   ///< The lit frames' mean.
    cv::Mat_<float> signal;  ///< Less the dark frames'.
    cv::Mat_<float> difference;
    cv::Mat_<float> dark_difference;
    double dark_variance;
    int ceiling;
};

/// Of one frame, from the difference of two.
double variance_of(const cv::Mat& difference) {
    cv::Scalar mean;
    cv::Scalar spread;
    cv::meanStdDev(difference, mean, spread);
    return spread[0] * spread[0] / 2;
}

Step measure_step(const Context& context, Rig& rig, Shot shot, Duration exposure) {
    shot.exposure = std::clamp(exposure, context.optics.shortest_exposure, context.optics.longest_exposure);
    shot.frames = 2;
    const std::vector<Frame> lit = rig.measure(shot);
    const std::vector<Frame> dark = rig.measure({.exposure = shot.exposure, .frames = 2});
    std::array<cv::Mat_<float>, 4> frames;
    for (int index = 0; index < 4; ++index)
        mat_of(*(index < 2 ? lit : dark)[index % 2].pixels).convertTo(frames[index], CV_32F);
    const cv::Mat black = (frames[2] + frames[3]) / 2;
    const cv::Mat level = (frames[0] + frames[1]) / 2;
    // The source's flicker between the two frames is not the sensor's noise.
    const double flicker = cv::mean(frames[0] - frames[1])[0] / std::max(cv::mean(level - black)[0], 1.0);
    const cv::Mat dark_difference = frames[2] - frames[3];
    return {lit[0].exposure,
            level,
            cv::Mat(level - black),
            cv::Mat(frames[0] - frames[1] - flicker * (level - black)),
            dark_difference,
            variance_of(dark_difference),
            std::ranges::min(levels_of(*lit[0].pixels, context.optics.sensor).ceilings)};
}

/// The variance beyond the dark one, against the signal, in the pixels that `within` holds.
std::array<Bin, bins> transfer_curve(const std::vector<Step>& steps, double ceiling, const cv::Rect& within) {
    std::array<Bin, bins> curve;
    for (const Step& step : steps) {
        for (int y = within.y; y < within.br().y; ++y) {
            for (int x = within.x; x < within.br().x; ++x) {
                const double position = step.level(y, x) / ceiling * bins;
                if (position >= bins - 1) continue;
                Bin& bin = curve[static_cast<std::size_t>(position)];
                const double difference = step.difference(y, x);
                bin = {bin.pixels + 1, bin.signal + step.signal(y, x),
                       bin.variance + difference * difference / 2 - step.dark_variance};
            }
        }
    }
    for (Bin& bin : curve) bin = {bin.pixels, bin.signal / bin.pixels, bin.variance / bin.pixels};
    return curve;
}

bool is_usable(const Bin& bin, double ceiling) {
    return bin.pixels >= least_pixels && bin.signal >= ceiling / bins / 2;
}

/// The gain that the usable ones among these bins give. No value with fewer than three.
std::optional<Estimate> gain_in(std::span<const Bin> curve, double ceiling) {
    std::vector<Regression::Row> rows;
    std::vector<double> values;
    for (const Bin& bin : curve) {
        if (!is_usable(bin, ceiling)) continue;
        const double weight = std::sqrt(std::min(bin.pixels, 20'000.0));
        rows.push_back({weight});
        values.push_back(weight * bin.variance / bin.signal);
    }
    return rows.size() >= 3 ? std::optional(Regression(rows, values).at({1})) : std::nullopt;
}

/// The gain in the lower and the upper half of the bins `used`, and in the halves of the frame.
std::vector<Parts> gain_by_parts(const std::vector<Step>& steps, std::span<const Bin> used, double ceiling) {
    const auto add = [&](Parts& parts, std::span<const Bin> curve) {
        if (const auto gain = gain_in(curve, ceiling)) parts.push_back(*gain);
    };
    std::vector<Parts> divisions(1);
    for (const auto half : {used.first(used.size() / 2), used.subspan(used.size() / 2)}) add(divisions[0], half);
    for (const auto& halves : halves_of(steps[0].level.size())) {
        Parts& parts = divisions.emplace_back();
        for (const cv::Rect& half : halves) {
            const std::array curve = transfer_curve(steps, ceiling, half);
            add(parts, std::span(curve).first(used.size()));
        }
    }
    return divisions;
}

Estimate dark_noise_of(const Step& step) {
    const auto noise_in = [](const cv::Mat& difference) {
        const double noise = std::sqrt(variance_of(difference));
        return Estimate{noise, noise / std::sqrt(2.0 * static_cast<double>(difference.total()))};
    };
    std::vector<Parts> divisions;
    for (const auto& [one, other] : halves_of(step.dark_difference.size()))
        divisions.push_back({noise_in(step.dark_difference(one)), noise_in(step.dark_difference(other))});
    // Noise that a whole row shares does not average out along it.
    std::vector<double> by_row;
    by_row.reserve(step.dark_difference.rows);
    const double mean = cv::mean(step.dark_difference)[0];
    for (int row = 0; row < step.dark_difference.rows; ++row)
        by_row.push_back(cv::norm(step.dark_difference.row(row) - mean, cv::NORM_L2SQR) /
                         (2 * step.dark_difference.cols));
    const double noise = std::sqrt(step.dark_variance);
    return {noise, covering_error(noise > 0 ? mean_of(by_row).error / (2 * noise) : 0, divisions)};
}

/// The largest departure from signal in proportion to exposure, among pixels that ought to be well within range.
double nonlinearity_of(const std::vector<Step>& steps, const Step& reference, double saturation) {
    double worst = 0;
    for (const Step& step : steps) {
        const cv::Mat expected = reference.signal * (step.exposure / reference.exposure);
        const cv::Mat usable = (reference.signal > 0.1 * saturation) & (reference.level < 0.8 * saturation) &
                               (expected > 0.05 * saturation) & (expected < 0.7 * saturation);
        if (cv::countNonZero(usable) >= least_pixels)
            worst = std::max(worst, std::abs(cv::mean(step.signal, usable)[0] / cv::mean(expected, usable)[0] - 1));
    }
    return worst;
}

std::vector<Record> run(const Context& context, Rig& rig) {
    const Shot shot = even_shot(context);
    const Duration usual = rig.measure(shot).front().exposure;
    std::vector<Step> steps;
    for (const double factor : {0.1, 0.35, 0.7, 1.0, 1.5, 4.0})
        steps.push_back(measure_step(context, rig, shot, factor * usual));
    const double ceiling = std::ranges::min(steps, {}, &Step::ceiling).ceiling;
    const std::array curve = transfer_curve(steps, ceiling, {{}, steps[0].level.size()});

    // Past the full well the variance collapses, and that may come before the converter's limit.
    double saturation = ceiling;
    std::span<const Bin> used;
    Series measured{"measured", {}, Series::Marks::points};
    for (int index = 0; index < bins; ++index) {
        const Bin& bin = curve[index];
        if (!is_usable(bin, ceiling)) continue;
        measured.points.push_back({bin.signal, bin.variance});
        if (const auto so_far = gain_in(used, ceiling); so_far && bin.variance < 0.6 * so_far->value * bin.signal)
            saturation = std::min(saturation, ceiling * index / bins);
        if (saturation == ceiling && index <= 0.7 * bins) used = std::span(curve).first(index + 1);
    }
    const std::optional<Estimate> slope = gain_in(used, ceiling);
    if (!slope)
        throw unsound("too few pixels are lit to measure their noise",
                      "Use a larger calibration object, or a diffuser");
    const double gain = slope->value;
    const double gain_error = covering_error(slope->error, gain_by_parts(steps, used, ceiling));
    const double nonlinearity = nonlinearity_of(steps, steps[3], saturation);
    if (nonlinearity > worst_nonlinearity || !(gain > 0)) {
        throw unsound(fmt::format("the signal departs from proportion to the exposure by {:.1f} %", 100 * nonlinearity),
                      "Turn off the camera's gamma and automatic gain, and let the source settle");
    }

    Record record = new_record(context, {"gain", ""}, {"camera.serial", "camera.gain", "camera.bits"});
    const auto [dark_noise, dark_noise_error] = dark_noise_of(steps[0]);
    record.values = {{"gain", gain},
                     {"gain_error", gain_error},
                     {"dark_noise", dark_noise},
                     {"dark_noise_error", dark_noise_error},
                     {"nonlinearity", nonlinearity},
                     {"saturation", saturation}};
    record.summary = fmt::format(
        "{:.4f} ± {:.4f} counts per electron, dark noise {:.2f} counts, linear within {:.2f} %, saturation at {:.0f} "
        "counts",
        gain, gain_error, dark_noise, 100 * nonlinearity, saturation);
    record.plot =
        to_svg({"Photon transfer",
                "Signal (counts)",
                "Variance, less dark (counts²)",
                {measured, {"fit", {{0, 0}, {saturation, gain * saturation}}, Series::Marks::line, 1, true}}});
    return {std::move(record)};
}

}  // namespace

const Procedure gain_procedure{"gain", [](const Context&) { return sole_subject("gain"); }, run};

}  // namespace lightbench::calibration
