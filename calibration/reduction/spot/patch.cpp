#include "calibration/reduction/spot/patch.hpp"

#include <algorithm>
#include <cmath>

#include "calibration/reduction/pixels.hpp"

namespace lightbench::calibration::spot {
namespace {

Moments scaled(const Moments& moments, double factor, cv::Point2d shift) {
    const double area = factor * factor;
    return {moments.total * area, moments.centre * factor + shift, moments.xx * area, moments.xy * area,
            moments.yy * area};
}

}  // namespace

double Moments::major() const { return std::sqrt(std::max(0.0, xx + yy + std::hypot(xx - yy, 2 * xy)) / 2); }

double Moments::minor() const { return std::sqrt(std::max(0.0, xx + yy - std::hypot(xx - yy, 2 * xy)) / 2); }

double Moments::angle() const { return std::atan2(2 * xy, xx - yy) / 2; }

cv::Rect Moments::bounds(double reach) const {
    const cv::Point2d half(reach * std::sqrt(xx), reach * std::sqrt(yy));
    return {cv::Point(centre - half), cv::Point(centre + half) + cv::Point(1, 1)};
}

double Moments::distance_to(cv::Point2d point) const {
    const auto [x, y] = point - centre;
    return std::sqrt((x * x * yy - 2 * x * y * xy + y * y * xx) / (xx * yy - xy * xy));
}

cv::Point brightest_in(const cv::Mat_<float>& image) {
    const int columns = image.cols;
    std::vector<float> highest(image[0], image[0] + columns);
    for (int y = 1; y < image.rows; ++y) {
        const float* row = image[y];
        for (int x = 0; x < columns; ++x) highest[x] = row[x] > highest[x] ? row[x] : highest[x];
    }
    cv::Point place(static_cast<int>(std::ranges::max_element(highest) - highest.begin()), 0);
    while (image(place) < highest[place.x]) ++place.y;
    return place;
}

Window window_of(const cv::Rect& rectangle) { return {rectangle.y, rectangle.x, {rectangle.height, rectangle.width}}; }

Patch::Patch(const Counts& counts, const cv::Rect& part, int binning)
    : Patch(counts, part, binning, counts.noise(window_of(part))) {}

Patch::Patch(const Counts& counts, const cv::Rect& part, int binning, double pixel_noise)
    : window(part),
      bin(binning),
      noise(pixel_noise / bin),
      blur(1.0 / 12 + (counts.has_mosaic() ? 0.5 / (bin * bin) : 0)),
      pixels(counts.grey(window_of(part), bin)),
      light(mat_of(pixels)) {}

Moments Patch::to_frame(const Moments& moments) const { return scaled(moments, bin, origin()); }

Moments Patch::from_frame(const Moments& moments) const { return scaled(moments, 1.0 / bin, -origin() / bin); }

void Patch::subtract(const Plane& plane) {
    const auto slope = static_cast<float>(plane.slope.x);
    const int columns = light.cols;
    for (int y = 0; y < light.rows; ++y) {
        const auto first = static_cast<float>(plane.at(cv::Point(0, y)));
        float* row = light[y];
        for (int x = 0; x < columns; ++x) row[x] -= first + slope * static_cast<float>(x);
    }
    background = {background.level + plane.level, background.slope + plane.slope};
}

}  // namespace lightbench::calibration::spot
