#pragma once

#include <opencv2/core.hpp>

#include "calibration/reduction/counts.hpp"

// What the steps of `measure_spot` share. They work on a patch, and in its pixels.
namespace lightbench::calibration::spot {

/// The standard deviation of normal noise, over the median of its size.
constexpr double deviation_over_median = 1.483;

/// The sum, centroid and covariance of some light.
struct Moments {
    /// The standard deviations along the principal axes.
    double major() const;
    double minor() const;
    double angle() const;
    /// The pixels within `reach` standard deviations of the centre, along each axis.
    cv::Rect bounds(double reach) const;
    /// With `variance` added along each axis.
    Moments blurred(double variance) const { return {total, centre, xx + variance, xy, yy + variance}; }
    /// Whether it describes a spot at all. Noise can leave a sum or a variance negative.
    bool is_sound() const { return total > 0 && xx > 0 && xx * yy > xy * xy; }
    /// From the centre, in standard deviations along that direction.
    double distance_to(cv::Point2d point) const;

    double total = 0;
    cv::Point2d centre;
    double xx = 0;
    double xy = 0;
    double yy = 0;
};

struct Plane {
    double at(cv::Point2d point) const { return level + slope.dot(point); }

    double level = 0;  ///< At the first pixel.
    cv::Point2d slope;
};

/// A part of the frame in grey, binned.
struct Patch {
    Patch(const Counts& counts, const cv::Rect& part, int binning);
    /// Where the noise of one of the frame's pixels is known, or of no use.
    Patch(const Counts& counts, const cv::Rect& part, int binning, double pixel_noise);
    Patch(Patch&&) noexcept = default;
    Patch& operator=(Patch&&) noexcept = default;

    cv::Rect bounds() const { return {{}, light.size()}; }
    /// Where the middle of its first pixel lies in the frame.
    cv::Point2d origin() const { return cv::Point2d(window.tl()) + cv::Point2d(0.5, 0.5) * (bin - 1); }
    Moments to_frame(const Moments& moments) const;
    Moments from_frame(const Moments& moments) const;
    /// Takes a further plane off the light.
    void subtract(const Plane& plane);

    cv::Rect window;  ///< In the frame.
    int bin;
    double noise;  ///< Of one of its pixels, as sums of them show it.
    double blur;   ///< The variance that the size of its pixels, and the removal of a mosaic, add to a spot.
    Plane background;
    Image pixels;
    cv::Mat_<float> light;  ///< `pixels`, for OpenCV. The background is already taken off.
};

/// The place of the highest value, several times sooner than OpenCV finds it.
cv::Point brightest_in(const cv::Mat_<float>& image);

Window window_of(const cv::Rect& rectangle);

}  // namespace lightbench::calibration::spot
