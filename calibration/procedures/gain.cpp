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
    double dark_variance;
    int ceiling;
};

Step measure_step(const Brief& brief, Rig& rig, Shot shot, Duration exposure) {
    shot.exposure = std::clamp(exposure, brief.optics.shortest_exposure, brief.optics.longest_exposure);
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
    cv::Scalar mean;
    cv::Scalar spread;
    cv::meanStdDev(frames[2] - frames[3], mean, spread);
    return {lit[0].exposure,           level,
            cv::Mat(level - black),    cv::Mat(frames[0] - frames[1] - flicker * (level - black)),
            spread[0] * spread[0] / 2, std::ranges::min(levels_of(*lit[0].pixels, brief.optics.sensor).ceilings)};
}

/// The variance beyond the dark one, against the signal.
std::array<Bin, bins> transfer_curve(const std::vector<Step>& steps, double ceiling) {
    std::array<Bin, bins> curve;
    for (const Step& step : steps) {
        for (std::size_t index = 0; index < step.level.total(); ++index) {
            const double position = step.level[0][index] / ceiling * bins;
            if (position >= bins - 1) continue;
            Bin& bin = curve[static_cast<std::size_t>(position)];
            const double difference = step.difference[0][index];
            bin = {bin.pixels + 1, bin.signal + step.signal[0][index],
                   bin.variance + difference * difference / 2 - step.dark_variance};
        }
    }
    for (Bin& bin : curve) bin = {bin.pixels, bin.signal / bin.pixels, bin.variance / bin.pixels};
    return curve;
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

std::vector<Record> run(const Brief& brief, Rig& rig) {
    const Shot shot = even_shot(brief);
    const Duration usual = rig.measure(shot).front().exposure;
    std::vector<Step> steps;
    for (const double factor : {0.1, 0.35, 0.7, 1.0, 1.5, 4.0})
        steps.push_back(measure_step(brief, rig, shot, factor * usual));
    const double ceiling = std::ranges::min(steps, {}, &Step::ceiling).ceiling;
    const std::array curve = transfer_curve(steps, ceiling);

    // Past the full well the variance collapses, and that may come before the converter's limit.
    double saturation = ceiling;
    std::vector<std::vector<double>> rows;
    std::vector<double> values;
    Series measured{"measured", {}, Series::Marks::points};
    for (int index = 0; index < bins; ++index) {
        const Bin& bin = curve[index];
        if (bin.pixels < least_pixels || bin.signal < ceiling / bins / 2) continue;
        measured.points.push_back({bin.signal, bin.variance});
        if (rows.size() >= 3 && bin.variance < 0.6 * Regression(rows, values).coefficients[0] * bin.signal)
            saturation = std::min(saturation, ceiling * index / bins);
        if (saturation < ceiling || index > 0.7 * bins) continue;
        const double weight = std::sqrt(std::min(bin.pixels, 20'000.0));
        rows.push_back({weight});
        values.push_back(weight * bin.variance / bin.signal);
    }
    if (rows.size() < 3)
        throw unsound("too few pixels are lit to measure their noise",
                      "Use a larger calibration object, or a diffuser");
    const Regression slope(rows, values);
    const double gain = slope.coefficients[0];
    const double nonlinearity = nonlinearity_of(steps, steps[3], saturation);
    if (nonlinearity > worst_nonlinearity || !(gain > 0)) {
        throw unsound(fmt::format("the signal departs from proportion to the exposure by {:.1f} %", 100 * nonlinearity),
                      "Turn off the camera's gamma and automatic gain, and let the source settle");
    }

    Record record = new_record(brief, {"gain", ""}, {"camera.serial", "camera.gain", "camera.bits"});
    const double dark_noise = std::sqrt(steps[0].dark_variance);
    record.values = {{"gain", gain},
                     {"gain_error", slope.errors[0]},
                     {"dark_noise", dark_noise},
                     {"dark_noise_error", dark_noise / std::sqrt(2.0 * static_cast<double>(steps[0].level.total()))},
                     {"nonlinearity", nonlinearity},
                     {"saturation", saturation}};
    record.summary = fmt::format(
        "{:.4f} ± {:.4f} counts per electron, dark noise {:.2f} counts, linear within {:.2f} %, saturation at {:.0f} "
        "counts",
        gain, slope.errors[0], dark_noise, 100 * nonlinearity, saturation);
    record.plot =
        to_svg({"Photon transfer",
                "Signal (counts)",
                "Variance, less dark (counts²)",
                {measured, {"fit", {{0, 0}, {saturation, gain * saturation}}, Series::Marks::line, 1, true}}});
    return {std::move(record)};
}

}  // namespace

const Procedure gain_procedure{"gain", [](const Brief&) { return sole_subject("gain"); }, run};

}  // namespace lightbench::calibration
