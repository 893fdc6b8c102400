#include "calibration/procedures/find/shadow.hpp"

#include <algorithm>
#include <opencv2/imgproc.hpp>

#include "calibration/model.hpp"
#include "calibration/reduction/pixels.hpp"

namespace lightbench::calibration {
namespace {

constexpr int bins_across_field = 48;
constexpr double fields_across_window = 3;
/// So many of the likeliest objects are compared in full detail.
constexpr std::size_t finalists = 3;
constexpr double least_pcc = 0.8;

int tile_of(const SensorFormat& sensor) { return sensor.mosaic == Mosaic::mono ? 1 : 2; }

cv::Mat binned(const cv::Mat& image, int binning) {
    const cv::Size size(std::max(1, image.cols / binning), std::max(1, image.rows / binning));
    cv::Mat means;
    cv::resize(image(cv::Rect({}, size * binning) & cv::Rect({}, image.size())), means, size, 0, 0, cv::INTER_AREA);
    return means;
}

cv::Mat without_hot_pixels(const cv::Mat& bins) {
    cv::Mat smooth;
    cv::medianBlur(bins, smooth, 3);
    return smooth;
}

/// A match to the wrong light can wander off the frame, or explain nothing. The search then goes on.
template <class Match>
auto unless_unsound(Match match) -> std::optional<decltype(match())> {
    try {
        return match();
    } catch (const Error& error) {
        if (error.cause() != Cause::calibration) throw;
        return std::nullopt;
    }
}

/// The bins that hold light, with `margin` more all round. Beyond the frame they are dark.
struct LitPart {
    LitPart(const cv::Mat& bins, int margin) {
        const cv::Mat smooth = without_hot_pixels(bins);
        double darkest = 0;
        double brightest = 0;
        cv::minMaxLoc(smooth, &darkest, &brightest);
        const cv::Rect lit = cv::boundingRect(smooth >= std::lerp(darkest, brightest, 0.1));
        corner = lit.tl() - cv::Point(margin, margin);
        cv::copyMakeBorder(bins(lit), values, margin, margin, margin, margin,
                           cv::BORDER_CONSTANT | cv::BORDER_ISOLATED);
    }

    /// The best PCC with `wanted`, and the bin of the frame at which the centre of `wanted` then lies.
    std::pair<double, cv::Point2d> find(const Image& wanted) const {
        cv::Mat scores;
        cv::matchTemplate(values, mat_of(wanted), scores, cv::TM_CCOEFF_NORMED);
        double best = 0;
        cv::Point at;
        cv::minMaxLoc(scores, nullptr, &best, nullptr, &at);
        return {best, cv::Point2d(corner + at) + cv::Point2d(wanted.columns(), wanted.rows()) / 2};
    }

    cv::Mat values;
    cv::Point corner;
};

}  // namespace

Image grey_of(const Frame& frame, const SensorFormat& sensor) {
    return image_of(binned(mat_of(*frame.pixels), tile_of(sensor)));
}

ShadowFinder::ShadowFinder(const Context& context, Length line)
    : context_(context),
      line_(line),
      tile_(tile_of(context.optics.sensor)),
      cell_(tile_ * context.optics.sensor.pitch),
      binning_(std::max(1, static_cast<int>(field_width(context.optics) / cell_ / bins_across_field))) {}

bool ShadowFinder::shows_patch(const Image& grey) const {
    const Image bins = image_of(without_hot_pixels(binned(mat_of(grey), binning_)));
    const auto [darkest, brightest] = std::ranges::minmax(bins.values());
    return brightest - darkest > (1 << context_.optics.sensor.bits) / 200.0;
}

Image ShadowFinder::predicted(const std::string& object, Length distance) const {
    twin::Design bare = twin::without_device(context_.optics.design);
    bare.gap(0).length += distance;
    const int side = static_cast<int>(field_width(context_.optics) / (binning_ * cell_));
    bare.output.pixels = {side, side};
    bare.output.pitch = binning_ * cell_;
    const Field amplitude = amplitude_for(context_.optics, {}, object);
    return context_.twin.simulate_amplitudes(bare, {&amplitude, 1}, {.wavelength = line_, .sampling = cell_}).front();
}

std::optional<ShadowFinder::Match> ShadowFinder::identify(const Image& grey, const std::vector<std::string>& objects) {
    const Optics& optics = context_.optics;
    const double field = field_width(optics) / cell_;
    const LitPart lit(binned(mat_of(grey), binning_), static_cast<int>(field / binning_ * 0.6) + 1);
    const auto window_round = [&](cv::Point2d bin) {
        const int side = static_cast<int>(fields_across_window * field);
        const Shape shape{std::min(side, grey.rows()), std::min(side, grey.columns())};
        return Window{std::clamp(static_cast<int>(bin.y * binning_) - side / 2, 0, grey.rows() - shape.rows),
                      std::clamp(static_cast<int>(bin.x * binning_) - side / 2, 0, grey.columns() - shape.columns),
                      shape};
    };

    std::vector<Match> matches;
    for (const std::string& object : objects) {
        if (!predictions_.contains(object)) predictions_[object] = predicted(object, {});
        Match& match = matches.emplace_back(Match{object, {}, -1});
        for (const Orientation& orientation : all_orientations()) {
            const auto [pcc, centre] = lit.find(orientation.as_framed(predictions_.at(object)));
            if (pcc > match.pcc) match = {object, {window_round(centre), {.orientation = orientation}}, pcc};
        }
    }
    std::ranges::sort(matches, std::greater(), &Match::pcc);

    std::optional<Match> best;
    const Length length = twin::without_device(optics.design).gap(0).length;
    for (std::size_t rank = 0; rank < matches.size(); ++rank) {
        Match& match = matches[rank];
        const bool is_sought = match.object == optics.calibration_object;
        const bool is_kept = rank < finalists || (is_sought && match.pcc >= least_pcc);
        if (!is_kept) continue;
        for (const double share : {-0.3, -0.2, -0.1, 0.1, 0.2, 0.3}) {
            const Image wanted = match.rough.placement.orientation.as_framed(predicted(match.object, share * length));
            if (const double pcc = lit.find(wanted).first; pcc > match.pcc)
                std::tie(match.pcc, match.rough.distance) = std::pair(pcc, share * length);
        }
        const std::optional<Located> close = located(grey, match.rough, match.object);
        if (!close) continue;
        // A wide beam casts the shadows of many objects at once, and all of those match about equally well.
        match.pcc = close->pcc_on_sensor + (is_sought ? 0.02 : 0);
        if (!best || match.pcc > best->pcc) best = match;
    }
    return best;
}

std::optional<Located> ShadowFinder::located(const Image& grey, const Shadow& near, const std::string& object) const {
    const Snapshot snapshot = snapshot_of(grey, near, scene_in(View::device_out, object, line_));
    const auto found =
        unless_unsound([&] { return best_match(context_for(near), snapshot, near.placement.orientation); });
    return found && found->pcc_on_sensor >= least_pcc ? found : std::nullopt;
}

std::optional<Shadow> ShadowFinder::follow(const Image& grey, const Shadow& before) const {
    const std::string& object = context_.optics.calibration_object;
    const std::optional<Located> found = located(grey, before, object);
    if (!found) return std::nullopt;
    const Snapshot snapshot = snapshot_of(grey, before, scene_in(View::device_out, object, line_));
    return unless_unsound([&] {
        const Pose pose = pose_in(context_for(before), snapshot, found->placement);
        return Shadow{before.window,
                      {pose.sensor, found->placement.rotation, found->placement.orientation},
                      before.distance + pose.distance};
    });
}

Context ShadowFinder::context_for(const Shadow& shadow) const {
    Context local{.optics = context_.optics, .wavelengths = {line_}, .twin = context_.twin};
    local.optics.sensor = {shadow.window.shape, Mosaic::mono, context_.optics.sensor.bits, cell_};
    local.optics.design.gap(0).length += shadow.distance;
    local.optics.bandwidth = {};
    return local;
}

Snapshot ShadowFinder::snapshot_of(const Image& grey, const Shadow& shadow, const Scene& scene) const {
    return {scene,
            {image_of(mat_of(grey)(rectangle(shadow.window))), Array2<std::uint8_t>(shadow.window.shape)},
            responses_to({&line_, 1}, Mosaic::mono, {}).front()};
}

std::array<double, 2> ShadowFinder::centre_on_frame(const Shadow& shadow, const twin::Offset& off) const {
    const auto [x, y] = shadow.placement.on_frame({.shape = shadow.window.shape, .pitch = cell_}, {-off.x, -off.y});
    return {tile_ * (shadow.window.left + x), tile_ * (shadow.window.top + y)};
}

}  // namespace lightbench::calibration
