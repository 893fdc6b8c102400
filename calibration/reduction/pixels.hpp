#pragma once

#include <array>
#include <opencv2/core.hpp>

#include "calibration/reduction/correction.hpp"

// For .cpp files only, since OpenCV's headers are heavy.
namespace lightbench::calibration {

/// A view that shares the array's memory.
template <class T>
cv::Mat_<T> mat_of(const Array2<T>& array) {
    return cv::Mat_<T>(array.rows(), array.columns(), const_cast<T*>(array.data()));
}

inline cv::Rect rectangle(const Window& window) {
    return {window.left, window.top, window.shape.columns, window.shape.rows};
}

inline Image image_of(const cv::Mat& mat) {
    Image image({mat.rows, mat.cols});
    mat.convertTo(mat_of(image), CV_32F);
    return image;
}

/// Left and right; and top and bottom.
inline std::array<std::array<cv::Rect, 2>, 2> halves_of(cv::Size size) {
    const auto [width, height] = size;
    return {{{cv::Rect(0, 0, width / 2, height), cv::Rect(width / 2, 0, width - width / 2, height)},
             {cv::Rect(0, 0, width, height / 2), cv::Rect(0, height / 2, width, height - height / 2)}}};
}

/// The array "defects" of a record: a row of (x, y) for each pixel that `mask` marks. It must mark one.
inline Image list_defects(const cv::Mat& mask) {
    cv::Mat marked;
    cv::findNonZero(mask, marked);
    return image_of(marked.reshape(1));
}

}  // namespace lightbench::calibration
