// Where a projector's pixels land on the camera. Light keeps its centroid as it spreads, so no lens is needed.
#include <fmt/format.h>

#include <opencv2/imgproc.hpp>

#include "calibration/procedures/procedures.hpp"
#include "calibration/reduction/centroid.hpp"
#include "calibration/reduction/pixels.hpp"
#include "common/svg_plot.hpp"

namespace lightbench::calibration {
namespace {

cv::Point2d centre_of_light(const Image& rates) {
    cv::Mat smooth;
    cv::GaussianBlur(mat_of(rates), smooth, {}, 2);
    double peak = 0;
    cv::minMaxLoc(smooth, nullptr, &peak);
    return centroid_of(cv::max(smooth - peak / 4, 0));
}

std::vector<Record> run(const Context& context, Rig& rig) {
    const Shape mirrors = context.optics.projector;
    require_key(mirrors.size() > 0, "optics.projector", "a projector");
    // The spots stay within the part of the projector that the objects use.
    const Shape field = context.optics.design.input.pixels;
    const int reach = std::max(2, std::min({mirrors.rows, mirrors.columns, 2 * field.rows, 2 * field.columns}) / 5);
    const Length line = middle_line(context);
    Shot shot{calibration_scene(context, {&line, 1}, true)};
    std::vector<std::vector<double>> rows;
    std::array<std::vector<double>, 2> seen;
    Series spots{"", {}, Series::Marks::points};
    // Distortion gives the inner spots another scale than the outer.
    std::vector<bool> is_outer;
    for (const cv::Point place :
         {cv::Point(0, 0), {-1, -1}, {1, -1}, {-1, 1}, {1, 1}, {-2, -2}, {2, -2}, {-2, 2}, {2, 2}}) {
        is_outer.push_back(std::abs(place.x) == 2);
        const cv::Point corner = cv::Point(mirrors.columns - reach, mirrors.rows - reach) / 2 + place * reach / 2;
        const auto pattern = std::make_shared<Array2<std::uint8_t>>(mirrors);
        mat_of (*pattern)(cv::Rect(corner, cv::Size(reach, reach))) = 1;
        shot.pattern = pattern;
        const cv::Point2d centre = centre_of_light(measure_light(context, rig, shot).rates);
        rows.push_back({1, corner.x + (reach - mirrors.columns) / 2.0, corner.y + (reach - mirrors.rows) / 2.0});
        seen[0].push_back(centre.x);
        seen[1].push_back(centre.y);
        spots.points.push_back({centre.x, centre.y});
    }
    const Regression x(rows, seen[0]);
    const Regression y(rows, seen[1]);
    const double determinant = x.coefficients[1] * y.coefficients[2] - x.coefficients[2] * y.coefficients[1];
    const double scale = std::sqrt(std::abs(determinant));
    const double scatter = std::max(x.scatter, y.scatter);
    if (!(scatter < 0.1 * scale * reach)) {
        throw unsound(fmt::format("the spots lie {:.1f} pixels off any even grid", scatter),
                      "Check that the camera sees the middle of the projector");
    }
    Record record = new_record(context, {"projector", ""}, {"camera.serial", "camera.region", "mounting"});
    const Angle rotation = Angle::from_si(std::atan2(-x.coefficients[2], y.coefficients[2]));
    const auto error_at = [&](const Regression& fit, const Regression::Row& factors) {
        return fit.error_at(factors, {fit.parts_at(factors, is_outer)}).value_or(0);
    };
    // How the scale changes with the slopes of the column, and with those of the row.
    const double scale_error = (error_at(x, {0, y.coefficients[2], -y.coefficients[1]}) +
                                error_at(y, {0, -x.coefficients[2], x.coefficients[1]})) /
                               (2 * scale);
    record.values = {{"column", x.coefficients[0]},
                     {"column_error", error_at(x, {1, 0, 0})},
                     {"column_per_x", x.coefficients[1]},
                     {"column_per_y", x.coefficients[2]},
                     {"row", y.coefficients[0]},
                     {"row_error", error_at(y, {1, 0, 0})},
                     {"row_per_x", y.coefficients[1]},
                     {"row_per_y", y.coefficients[2]},
                     {"scale", scale},
                     {"scale_error", scale_error},
                     {"rotation", rotation.si()},
                     {"mirrored", determinant < 0}};
    record.summary = fmt::format(
        "its centre is at column {:.1f}, row {:.1f}; a mirror spans {:.3f} pixels, turned {:.2f}°{}", x.coefficients[0],
        y.coefficients[0], scale, rotation / 1_deg, determinant < 0 ? " and mirrored" : "");
    record.plot = to_svg({"Projected spots", "Column", "Row", {spots}});
    return {std::move(record)};
}

}  // namespace

const Procedure projector_procedure{
    "projector", [](const Context& context) { return sole_subject("projector", context.optics.projector.size() > 0); },
    run};

}  // namespace lightbench::calibration
