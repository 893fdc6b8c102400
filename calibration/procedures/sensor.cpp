// The sensor's frame lag and its flat field.
#include <fmt/format.h>

#include <opencv2/imgproc.hpp>

#include "calibration/exposure.hpp"
#include "calibration/procedures/find/find.hpp"
#include "calibration/procedures/procedures.hpp"
#include "calibration/reduction/colour.hpp"
#include "calibration/reduction/pixels.hpp"
#include "common/svg_plot.hpp"

namespace lightbench::calibration {
namespace {

std::vector<Record> run_lag(const Context& context, Rig& rig) {
    Shot lit = even_shot(context);
    lit.lag = longest_lag;
    const Frame bright = rig.measure(lit).front();
    lit.exposure = bright.exposure;
    lit.frames = longest_lag + 2;
    lit.lag = 0;
    const Shot dark{.exposure = lit.exposure, .frames = lit.frames, .lag = 0};
    Plot plot{"Frame lag", "Frames since the change", "Mean counts"};
    for (const Shot* shot : {&dark, &std::as_const(lit)}) {
        Series& series = plot.series.emplace_back(Series{shot == &dark ? "light off" : "light on"});
        for (const Frame& frame : rig.measure(*shot)) {
            series.points.push_back(
                {static_cast<double>(series.points.size()), levels_of(*frame.pixels, context.optics.sensor).mean});
        }
    }
    if (lit.diffuser) rig.rest("");
    const double step = plot.series[1].points.back().y - plot.series[0].points.back().y;
    if (step < 1)
        throw unsound("the frames do not follow the light",
                      find_or(context, "Check the source's power, the polarizer and the calibration object"));
    double lag = 0;
    for (const Series& series : plot.series) {
        // A frame that was exposed during the change is stale too.
        for (const auto& [frame, mean, spread] : series.points)
            lag = std::abs(mean - series.points.back().y) > 0.1 * step ? std::max(lag, frame + 1) : lag;
    }
    if (lag > longest_lag)
        throw unsound("the frames have not settled after six",
                      "Check that the light is steady, and that the camera keeps no queue");
    Record record = new_record(context, {"lag", ""}, {"camera.serial"});
    record.values["frames"] = lag;
    record.summary = lag == 0 ? "the first frame after a change shows it"
                              : fmt::format("{} stale frames follow a change, and are discarded", lag);
    record.plot = to_svg(plot);
    return {std::move(record)};
}

std::vector<Record> run_flat(const Context& context, Rig& rig) {
    const Mosaic mosaic = context.optics.sensor.mosaic;
    Context unflattened = context;
    unflattened.records.erase({"flat", ""});
    Shot shot = even_shot(context);
    shot.frames = 12;
    if (!shot.diffuser) rig.rest("Put the diffuser in the beam");
    std::array<Image, 2> halves;
    for (Image& half : halves) half = measure_light(unflattened, rig, shot).rates;
    rig.rest(shot.diffuser ? "" : "Take the diffuser out");

    Image flat = image_of((mat_of(halves[0]) + mat_of(halves[1])) / 2);
    cv::max(mat_of(flat), 1e-6, mat_of(flat));
    Image gain = evening_gains(flat, mosaic);
    const cv::Mat defects = (mat_of(gain) > 2) | (mat_of(gain) < 0.5);
    const int defective = cv::countNonZero(defects);
    if (defective > 0.02 * static_cast<double>(gain.size())) {
        throw unsound(fmt::format("the light is not even: {:.0f} % of the pixels are off by more than a factor of two",
                                  100.0 * defective / gain.size()),
                      "Check that the diffuser is in the beam");
    }
    mat_of(gain).setTo(1, defects);
    cv::Scalar mean;
    cv::Scalar spread;
    cv::meanStdDev(mat_of(gain), mean, spread);
    cv::Scalar noise;
    cv::meanStdDev((mat_of(halves[0]) - mat_of(halves[1])) / mat_of(flat) / 2, mean, noise, ~defects);
    if (noise[0] > 0.03)
        throw unsound(fmt::format("each pixel's gain is uncertain by {:.1f} %", 100 * noise[0]),
                      "Light all three colours, by setting 'primaries'");

    Record record = new_record(context, {"flat", ""}, {"camera.serial", "camera.region"});
    record.values = {{"spread", spread[0]}, {"gain_error", noise[0]}, {"defective_pixels", defective}};
    record.summary = fmt::format("pixel gains vary by {:.2f} %, and each is known to {:.2f} %; {} defective pixels",
                                 100 * spread[0], 100 * noise[0], defective);
    std::map<long, double> counts;
    for (const float value : gain.values()) ++counts[std::lround(500 / value)];
    Series histogram;
    for (const auto& [bin, count] : counts) histogram.points.push_back({static_cast<double>(bin) / 5, count});
    record.plot = to_svg({"Flat field", "Response (%)", "Pixels", {histogram}, {0}});
    record.arrays["gain"] = std::move(gain);
    if (defective > 0) record.arrays["defects"] = list_defects(defects);
    return {std::move(record)};
}

}  // namespace

const Procedure lag_procedure{"lag", [](const Context&) { return sole_subject("lag"); }, run_lag};
const Procedure flat_procedure{
    "flat", [](const Context& context) { return sole_subject("flat", context.optics.has_diffuser); }, run_flat};

}  // namespace lightbench::calibration
