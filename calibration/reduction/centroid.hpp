#pragma once

#include <opencv2/imgproc.hpp>

namespace lightbench::calibration {

/// In pixels from the middle of the first one.
inline cv::Point2d centroid_of(const cv::Mat& weights) {
    const cv::Moments moments = cv::moments(weights);
    return {moments.m10 / moments.m00, moments.m01 / moments.m00};
}

}  // namespace lightbench::calibration
