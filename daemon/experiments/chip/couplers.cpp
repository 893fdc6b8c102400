// With every mirror on, the camera sees the couplers against the chip's even surface. A frame of the spots over that
// one shows the spots alone, whatever they fall on.
#include <fmt/format.h>

#include <opencv2/imgproc.hpp>

#include "calibration/procedures/procedures.hpp"
#include "calibration/reduction/centroid.hpp"
#include "calibration/reduction/pixels.hpp"
#include "daemon/experiments/chip/chip_model.hpp"

namespace lightbench::calibration {
namespace {

constexpr double least_contrast = 0.15;
constexpr double margin_in_spots = 4;
constexpr Length probe = 4_um;
constexpr Length close_enough = 0.3_um;
constexpr int most_moves = 3;

/// The shift nearest to `start` at which `marks` lie best on `spots`. A centroid is far less sure along a line of
/// spots, since noise in the outer ones' brightness has a long lever.
cv::Point2d best_overlap(const cv::Mat& marks, const cv::Mat& spots, double spot_side, cv::Point2d start) {
    const double width = std::max(0.8, spot_side / 3);
    const int reach = cvCeil(cv::norm(start) + 6 * width);
    cv::Mat padded;
    cv::copyMakeBorder(marks, padded, reach, reach, reach, reach, cv::BORDER_CONSTANT);
    cv::Mat1f overlaps;
    cv::matchTemplate(padded, spots, overlaps, cv::TM_CCORR);
    // Mean shift climbs to the peak, and does not favour whole pixels as a parabola would.
    const cv::Point2d middle(reach, reach);
    cv::Point2d peak = middle + start;
    for (double moved = 1; moved > 1e-4;) {
        cv::Mat1f weights = overlaps.clone();
        for (auto weight = weights.begin(); weight != weights.end(); ++weight)
            *weight *= std::exp(-std::pow(cv::norm(cv::Point2d(weight.pos()) - peak) / width, 2) / 2);
        const cv::Point2d before = std::exchange(peak, centroid_of(weights));
        moved = cv::norm(peak - before);
    }
    return peak - middle;
}

struct Offsets {
    cv::Vec2d by_overlap;
    cv::Vec2d by_centroids;
};

/// Finds the couplers of one structure on the camera, at one exposure.
class CouplerFinder {
public:
    CouplerFinder(const ChipShot& shot, ChipRig& rig) : shot_(shot), rig_(rig) {
        shot_.pattern.reset();
        const Frame first = rig.look(shot_, std::nullopt);
        exposure_ = first.exposure;
        ChipShot patterned = shot;
        const cv::Mat lit = counts_of(rig.look(patterned, exposure_));
        patterned.pattern = Image(shot.pattern->shape());
        dark_ = counts_of(rig.look(patterned, exposure_));
        flood_ = counts_of(first) - dark_;

        double brightest = 0;
        cv::Mat smooth;
        cv::medianBlur(flood_, smooth, 3);
        cv::minMaxLoc(smooth, nullptr, &brightest);
        cv::Mat share = (lit - dark_) / cv::max(flood_, std::max(brightest / 20, 30.0));
        cv::medianBlur(share, smooth, 3);
        const cv::Mat spots = smooth > 0.5;
        const int area = cv::countNonZero(spots);
        if (area == 0) throw unsound("the camera does not see the projector's spots", "Check the light and the focus");
        side_ = std::sqrt(area / cv::sum(mat_of(*shot.pattern))[0]);
        const cv::Point margin(cvCeil(margin_in_spots * side_), cvCeil(margin_in_spots * side_));
        const cv::Rect bounds = cv::boundingRect(spots);
        window_ = cv::Rect(bounds.tl() - margin, bounds.br() + margin) & cv::Rect({}, spots.size());
        spots_ = cv::max(share(window_) - least_contrast, 0);
    }

    /// From the spots to the couplers, in pixels, with the stage at `stage`.
    Offsets offset_at(const Position& stage) {
        if (std::exchange(shot_.stage, stage) != stage) flood_ = counts_of(rig_.look(shot_, exposure_)) - dark_;
        cv::Mat surface;
        cv::medianBlur(flood_(window_).clone(), surface, 3);
        const double usual = median_of(image_of(surface).values());
        const cv::Mat marks = cv::max(cv::abs(surface / usual - 1) - least_contrast, 0);
        const cv::Rect bounds = cv::boundingRect(marks > 0);
        if (bounds.empty() || (bounds & cv::Rect(1, 1, window_.width - 2, window_.height - 2)) != bounds) {
            throw unsound("the camera does not show the couplers, whole and alone, near the projector's spots",
                          "Check the structure's 'at' in the bench file");
        }
        // A faint coupler counts as much as a strong one, or the overlap could settle a whole pitch off.
        const auto centre_of = [](const cv::Mat& weights) {
            cv::Mat strongest_nearby;
            cv::dilate(weights, strongest_nearby, {}, {-1, -1}, 2);
            return centroid_of(weights / cv::max(strongest_nearby, cv::norm(weights, cv::NORM_INF) / 4));
        };
        const cv::Point2d rough = centre_of(marks) - centre_of(spots_);
        return {best_overlap(marks, spots_, side_, rough), rough};
    }

private:
    static cv::Mat counts_of(const Frame& frame) {
        cv::Mat counts;
        mat_of(*frame.pixels).convertTo(counts, CV_32F);
        return counts;
    }

    ChipShot shot_;
    ChipRig& rig_;
    Duration exposure_;
    cv::Mat dark_;
    cv::Mat flood_;
    double side_ = 0;  ///< Of a spot, in pixels.
    cv::Rect window_;
    cv::Mat spots_;
};

}  // namespace

std::pair<Position, Length> CouplerAligner::align(ChipShot shot) {
    CouplerFinder finder(shot, rig_);
    Position& stage = shot.stage;
    Offsets offset = finder.offset_at(stage);
    if (!response_) {
        response_.emplace();
        for (int axis = 0; axis < 2; ++axis) {
            stage[axis] += probe;
            const cv::Vec2d before = std::exchange(offset, finder.offset_at(stage)).by_overlap;
            const cv::Vec2d slope = (offset.by_overlap - before) / probe.si();
            (*response_)[axis] = {slope[0], slope[1]};
        }
    }
    const auto& [x, y] = *response_;
    const cv::Matx22d response(x[0], y[0], x[1], y[1]);
    if (std::abs(cv::determinant(response)) * probe.si() * probe.si() < 0.25) {
        throw unsound(
            fmt::format("{} and {} do not move the couplers across the camera", chip_.stage[0], chip_.stage[1]),
            "Name the axes that carry the chip");
    }
    for (int moves = 0;; ++moves) {
        const cv::Vec2d away = response.inv() * offset.by_overlap;
        const auto distance = Length::from_si(cv::norm(away));
        if (moves > 0 && distance < close_enough) {
            // Where the couplers are not shaped as the spots are, the two measures disagree.
            const double apart = cv::norm(response.inv() * offset.by_centroids - away);
            return {stage, Length::from_si(covering_error(distance.si(), {{{0}, {apart}}}))};
        }
        if (moves == most_moves) {
            throw unsound(fmt::format("the couplers stay {:.1f} um from the spots", distance / 1_um),
                          "Check the stage for backlash and drift");
        }
        for (int axis = 0; axis < 2; ++axis) stage[axis] -= Length::from_si(away[axis]);
        offset = finder.offset_at(stage);
    }
}

}  // namespace lightbench::calibration
