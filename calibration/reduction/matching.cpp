#include "calibration/reduction/matching.hpp"

#include <opencv2/imgproc.hpp>

#include "calibration/reduction/pixels.hpp"
#include "common/parabola.hpp"

namespace lightbench::calibration {
namespace {

/// The light's broad outline is much the same however the layers lie, and in a mirror, so only finer `detail` is kept.
cv::Mat softened(const Image& image, int binning, double detail) {
    const cv::Size size(image.columns() / binning, image.rows() / binning);
    cv::Mat result;
    cv::resize(mat_of(image)(cv::Rect({}, size * binning)), result, size, 0, 0, cv::INTER_AREA);
    cv::GaussianBlur(result, result, {}, 0.8);
    cv::sqrt(cv::max(result, 0), result);
    cv::Mat outline;
    cv::GaussianBlur(result, outline, {}, detail);
    return result - outline;
}

}  // namespace

double peak_of(const Image& values) {
    const cv::Mat_<float> scores = mat_of(values);
    double best = 0;
    cv::Point at;
    cv::minMaxLoc(scores, nullptr, &best, nullptr, &at);
    double peak = best;
    const cv::Rect inside({}, scores.size());
    for (const cv::Point step : {cv::Point(1, 0), {0, 1}}) {
        if (!inside.contains(at - step) || !inside.contains(at + step)) continue;
        const Parabola parabola{scores(at - step), best, scores(at + step)};
        peak += parabola.at(parabola.top()) - best;
    }
    return peak;
}

Resemblance::Resemblance(const Image& prediction, int binning, std::span<const Orientation> orientations)
    : binning_(binning), detail_(std::max(prediction.rows(), prediction.columns()) / 14.0 / binning) {
    for (const Orientation& orientation : orientations)
        templates_.push_back(image_of(softened(orientation.as_framed(prediction), binning, detail_)));
}

double Resemblance::of(const Image& frame) const {
    cv::Mat padded = softened(frame, binning_, detail_);
    const int side = std::max(templates_.front().rows(), templates_.front().columns());
    const int border = std::max(2, (side - std::min(padded.rows, padded.cols)) / 2 + side / 10);
    cv::copyMakeBorder(padded.clone(), padded, border, border, border, border, cv::BORDER_CONSTANT);
    double best = -1;
    for (const Image& wanted : templates_) {
        cv::Mat scores;
        cv::matchTemplate(padded, mat_of(wanted), scores, cv::TM_CCOEFF_NORMED);
        best = std::max(best, peak_of(image_of(scores)));
    }
    return best;
}

}  // namespace lightbench::calibration
