// The dark signal of a pixel is level + current x exposure, so frames at two exposures serve for any other.
#include <fmt/format.h>

#include <numbers>
#include <opencv2/imgproc.hpp>

#include "calibration/procedures/procedures.hpp"
#include "calibration/reduction/pixels.hpp"
#include "common/svg_plot.hpp"

namespace lightbench::calibration {
namespace {

constexpr int frames_per_exposure = 4;

struct DarkStack {
    cv::Mat_<float> mean;
    Duration exposure;
    double noise;                ///< Of one pixel in one frame, in counts.
    double at_zero;              ///< The share of pixels that read 0.
    std::vector<double> levels;  ///< The mean of each frame.
};

DarkStack measure_dark(const Context& context, Rig& rig, Duration exposure) {
    exposure = std::clamp(exposure, context.optics.shortest_exposure, context.optics.longest_exposure);
    const std::vector<Frame> frames = rig.measure({.exposure = exposure, .frames = frames_per_exposure});
    cv::Mat sum = cv::Mat::zeros(mat_of(*frames.front().pixels).size(), CV_32F);
    double squares = 0;
    std::vector<double> levels;
    for (std::size_t index = 0; index < frames.size(); ++index) {
        const cv::Mat pixels = mat_of(*frames[index].pixels);
        cv::accumulate(pixels, sum);
        levels.push_back(cv::mean(pixels)[0]);
        if (index > 0) squares += cv::norm(pixels, mat_of(*frames[index - 1].pixels), cv::NORM_L2SQR);
    }
    const auto pixels = static_cast<double>(sum.total());
    const auto count = static_cast<double>(frames.size());
    return {sum / count, frames.front().exposure, std::sqrt(squares / (2 * (count - 1) * pixels)),
            1 - cv::countNonZero(mat_of(*frames.front().pixels)) / pixels, levels};
}

/// The standard errors of the mean level and of the mean current. `middle` shows how far the signal is from a straight
/// line in the exposure, and `again` how far the level has drifted since `first`.
std::pair<double, double> errors_of(const DarkStack& first, const DarkStack& middle, const DarkStack& second,
                                    const DarkStack& again, const cv::Mat& defects) {
    // A whole frame's level wanders more than its pixels' noise would make it.
    std::vector<Regression::Row> stack_of_frame;
    std::vector<double> levels;
    for (int index = 0; const DarkStack* stack : {&first, &middle, &second, &again}) {
        Regression::Row row(4);
        row[index++] = 1;
        stack_of_frame.insert(stack_of_frame.end(), stack->levels.size(), row);
        levels.insert(levels.end(), stack->levels.begin(), stack->levels.end());
    }
    const double noise = Regression(stack_of_frame, levels).at({1, 0, 0, 0}).error;
    const auto level = [&](const DarkStack& stack) { return Estimate{cv::mean(stack.mean, ~defects)[0], noise}; };
    const auto current = [&](const DarkStack& shorter, const DarkStack& longer) {
        const double span = (longer.exposure - shorter.exposure).si();
        return span > 0
                   ? Estimate{(level(longer).value - level(shorter).value) / span, std::numbers::sqrt2 * noise / span}
                   : Estimate();
    };
    return {covering_error(noise, {{level(first), level(again)}}),
            covering_error(current(first, second).error, {{current(first, middle), current(first, second)},
                                                          {current(first, second), current(again, second)}})};
}

/// Shrinks the pixel-to-pixel pattern by the share of it that is only the `noise` of these few frames, which would
/// otherwise be printed onto every capture. Broad structure and each colour's own level are kept.
void suppress_noise(cv::Mat_<float>& map, const cv::Mat& defects, double noise) {
    map.setTo(cv::mean(map, ~defects), defects);
    cv::Mat_<float> comb(33, 1, 0.0F);
    for (int tap = 0; tap < comb.rows; tap += 2) comb(tap) = 1.0F / 17;
    cv::Mat smooth;
    cv::sepFilter2D(map, smooth, CV_32F, comb, comb);
    const double variance = cv::norm(map, smooth, cv::NORM_L2SQR) / static_cast<double>(map.total());
    const double real_share = variance > 0 ? std::max(0.0, 1 - noise * noise / variance) : 0;
    cv::addWeighted(map, real_share, smooth, 1 - real_share, 0, map);
}

std::string plot_of(const DarkStack& first, const DarkStack& second) {
    Plot plot{"Dark frames", "Counts", "Pixels", {}, {}, {}, true};
    for (const DarkStack* stack : {&first, &second}) {
        std::map<long, double> counts;
        for (const float value : stack->mean) ++counts[static_cast<long>(std::ceil(value - 0.5))];
        Series& series = plot.series.emplace_back(Series{to_string(stack->exposure), {}, Series::Marks::points});
        for (const auto& [level, count] : counts) series.points.push_back({static_cast<double>(level), count});
    }
    return to_svg(plot);
}

std::vector<Record> run(const Context& context, Rig& rig) {
    const DarkStack first = measure_dark(context, rig, 100_us);
    const DarkStack second = measure_dark(context, rig, 400_ms);
    const DarkStack middle = measure_dark(context, rig, (first.exposure + second.exposure) / 2);
    const DarkStack again = measure_dark(context, rig, first.exposure);
    const double full_scale = (1 << context.optics.sensor.bits) - 1;
    const double span = (second.exposure - first.exposure).si();
    const cv::Mat_<float> growth(span > 0 ? cv::Mat(second.mean - first.mean) : cv::Mat(first.mean * 0));
    const double usual_level = median_of({first.mean[0], first.mean.total()});
    const double usual_growth = median_of({growth[0], growth.total()});
    if (usual_level > full_scale / 3 || cv::mean(growth)[0] > full_scale / 20) {
        throw unsound(fmt::format("the dark frames are not dark: they average {:.0f} counts at {}",
                                  cv::mean(second.mean)[0], to_string(second.exposure)),
                      "Shield the sensor from stray light");
    }
    if (first.at_zero > 0.2 && first.noise > 0.3) {
        throw unsound(
            fmt::format("{:.0f} % of the dark pixels read 0, so faint light would be lost", 100 * first.at_zero),
            "Raise the camera's black level");
    }

    const double level_noise = first.noise / std::sqrt(frames_per_exposure);
    const double growth_noise = std::hypot(first.noise, second.noise) / std::sqrt(frames_per_exposure);
    const cv::Mat defects = (growth > usual_growth + std::max(7 * growth_noise, full_scale / 400)) |
                            (cv::abs(first.mean - usual_level) > std::max(7 * level_noise, full_scale / 20));
    const int hot = cv::countNonZero(defects);
    if (hot > 0.05 * static_cast<double>(defects.total())) {
        throw unsound(fmt::format("{} pixels brighten in the dark, too many to be hot pixels", hot),
                      "Shield the sensor from stray light");
    }
    cv::Mat_<float> current = growth.clone();
    suppress_noise(current, defects, growth_noise);
    if (span > 0) current /= span;
    cv::Mat_<float> level(first.mean - current * first.exposure.si());
    suppress_noise(level, defects, level_noise);

    Record record = new_record(context, {"dark", ""}, {"camera.serial", "camera.region", "camera.gain"});
    const auto [level_error, current_error] = errors_of(first, middle, second, again, defects);
    record.values = {{"level", cv::mean(level)[0]},    {"level_error", level_error}, {"current", cv::mean(current)[0]},
                     {"current_error", current_error}, {"read_noise", first.noise},  {"hot_pixels", hot}};
    record.arrays = {{"level", image_of(level)}, {"current", image_of(current)}};
    if (hot > 0) record.arrays["defects"] = list_defects(defects);
    record.summary =
        fmt::format("level {:.2f} counts, dark current {:.2f} counts/s, read noise {:.2f} counts, {} hot pixels",
                    record.values["level"], record.values["current"], first.noise, hot);
    record.plot = plot_of(first, second);
    return {std::move(record)};
}

}  // namespace

const Procedure dark_procedure{"dark", [](const Context&) { return sole_subject("dark"); }, run};

}  // namespace lightbench::calibration
