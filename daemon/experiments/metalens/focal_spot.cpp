#include "daemon/experiments/metalens/focal_spot.hpp"

#include <opencv2/imgproc.hpp>

#include "calibration/reduction/aperture.hpp"
#include "calibration/reduction/pixels.hpp"
#include "calibration/reduction/spot/profiles.hpp"
#include "common/error.hpp"

namespace lightbench::daemon::metalens {
namespace {

using calibration::spot::Moments;
using calibration::spot::Patch;

/// A Gaussian that is as wide as all that is over half as bright as the brightest.
Moments rough_outline(const Patch& patch) {
    cv::Mat_<float> smooth;
    cv::blur(patch.light, smooth, {3, 3});
    const float top = smooth(calibration::spot::brightest_in(smooth));
    if (!(top > 5 * patch.noise)) throw Error(Cause::out_of_range, "there is no light", "Check the source");
    const cv::Rect lit = cv::boundingRect(smooth > top / 2);
    const double variance = std::pow(std::max(lit.width, lit.height) / 2.355, 2);
    return {1, cv::Point2d(lit.tl() + lit.br() - cv::Point(1, 1)) / 2, variance, 0, variance};
}

/// A straight line of the light against the radius squared, taken at the centre. That averages noise away without
/// lowering the top.
double height_at(const Patch& patch, cv::Point2d centre, double radius) {
    cv::Matx22d normal;
    cv::Vec2d sums;
    const cv::Rect near = Moments{1, centre, 1, 0, 1}.bounds(radius) & patch.bounds();
    for (int y = near.y; y < near.br().y; ++y) {
        for (int x = near.x; x < near.br().x; ++x) {
            const cv::Vec2d terms(1, std::pow(x - centre.x, 2) + std::pow(y - centre.y, 2));
            if (terms[1] > radius * radius) continue;
            normal += terms * terms.t();
            sums += terms * patch.light(y, x);
        }
    }
    return normal.solve(sums, cv::DECOMP_SVD)[0];
}

std::optional<double> light_within(const Patch& patch, cv::Point2d centre, double radius) {
    const calibration::Aperture disc{centre.x, centre.y, 2 * radius, 2 * radius, true};
    const cv::Rect bounds = calibration::rectangle(disc.bounds());
    if ((bounds & patch.bounds()) != bounds) return std::nullopt;
    const Image weights = disc.weights();
    return patch.light(bounds).dot(calibration::mat_of(weights));
}

}  // namespace

FocalSpot measure_focal_spot(const calibration::Counts& counts, double dark_level, double airy_width) {
    Patch patch(counts, calibration::rectangle(counts.window()), 1);
    patch.subtract({.level = dark_level});
    const auto [height, middle, widths] = calibration::spot::cuts_through(patch, rough_outline(patch));
    FocalSpot spot{height_at(patch, middle, std::max(1.6, airy_width / 4))};
    if (widths[0] && widths[1]) {
        spot.fwhm = (*widths[0] + *widths[1]) / 2;
        spot.power = light_within(patch, middle, focused_widths * *spot.fwhm);
    }
    if (const auto light = light_within(patch, middle, strehl_widths * airy_width)) spot.sharpness = spot.peak / *light;
    return spot;
}

FocalSpot measure_focal_spot(Image light, double airy_width) {
    const SensorFormat format{.shape = light.shape(), .bits = 0, .floats = Dimension::number};
    const Frame frame{std::make_shared<Image>(std::move(light))};
    return measure_focal_spot({{&frame, 1}, {}, format, {0, 0, format.shape}}, 0, airy_width);
}

}  // namespace lightbench::daemon::metalens
