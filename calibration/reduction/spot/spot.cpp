#include "calibration/reduction/spot/spot.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "calibration/reduction/centroid.hpp"
#include "calibration/reduction/pixels.hpp"
#include "calibration/reduction/spot/background.hpp"
#include "calibration/reduction/spot/moments.hpp"
#include "calibration/reduction/spot/profiles.hpp"
#include "common/error.hpp"

namespace lightbench::calibration {
namespace {

using namespace spot;

/// A patch is binned down to this many pixels, if the spot is wide enough for that.
constexpr double most_pixels = 450'000;
/// A spot is measured in a patch that reaches this many of its standard deviations from it. The background is then
/// that of its own part of the frame, and still has far more pixels than the spot.
constexpr double view_reach = 32;
/// The light at the edge, as a share of the spot's height, that would make its widths and total about 1 % too small;
/// and the light that would move its centre by about 2 % of its FWHM.
constexpr double most_at_edge_for_widths = 0.01;
constexpr double most_at_edge = 0.1;
constexpr double largest_width_error = 0.1;

int bin_for(cv::Size size) {
    const int wanted = cvCeil(std::sqrt(size.area() / most_pixels));
    return std::clamp(std::min(size.width, size.height) / least_spot_window, 1, wanted);
}

/// A patch, and the spot in it.
struct SpotInPatch {
    Patch patch;
    Moments spot;
};

Moments require_spot(Patch& patch) {
    patch.subtract(rough_background(patch));
    if (const std::optional<Moments> found = find_spot(patch)) return *found;
    throw Error(Cause::out_of_range, "no spot stands out from the background");
}

/// Moves to the patch that suits the spot, unless the present one is near enough to that. Returns whether it moved.
bool zoom_to_spot(const Counts& counts, SpotInPatch& found) {
    const Moments spot = found.patch.to_frame(found.spot);
    const cv::Rect whole = rectangle(counts.window());
    const cv::Rect wanted = spot.blurred(1).bounds(view_reach) & whole;
    const cv::Rect needed = spot.bounds(view_reach / 3) & whole;
    const int bin = std::clamp(static_cast<int>(spot.minor() / 3), 1, bin_for(wanted.size()));
    const cv::Rect& present = found.patch.window;
    if (found.patch.bin <= bin && (needed & present) == needed && present.area() / 2 <= wanted.area()) return false;
    found.patch = Patch(counts, wanted, bin);
    found.spot = found.patch.from_frame(spot);
    return true;
}

/// The moments over the area of ISO 11146. Where noise spoils those and they show no further light, `tight` stands in.
std::optional<Settled> iso_moments(const Patch& patch, const Settled& tight) {
    const double expected_error = tight.error * noise_gain(Area::iso) / noise_gain(Area::tight);
    const std::optional<Settled> wide = settle(patch, tight.moments, Area::iso);
    if (expected_error < 0.003 || (wide && wide->error < 0.01)) return wide;
    const bool has_more = wide && wide->moments.major() > tight.moments.major() * (1 + 7 * expected_error);
    return has_more ? wide : tight;
}

SpotWidths widths_of(const Patch& patch, const Moments& seen) {
    const Moments spot = patch.to_frame(seen.blurred(-std::min(patch.blur, 0.75 * std::pow(seen.minor(), 2))));
    return {4 * std::sqrt(spot.xx), 4 * std::sqrt(spot.yy), 4 * spot.major(), 4 * spot.minor(),
            Angle::from_si(spot.angle())};
}

double clipped_share(const Counts& counts, const Moments& spot) {
    const Moments area = spot.blurred(0.25);
    const int clipped = counts.count_clipped(window_of(area.bounds(2.5) & rectangle(counts.window())),
                                             [&](int y, int x) { return area.distance_to(cv::Point(x, y)) < 2.5; });
    return std::min(1.0, clipped / (4 * std::numbers::pi * spot.major() * spot.minor()));
}

/// The centroid of as much of the patch as lies evenly about it, so that an edge does not push it away.
cv::Point2d balanced_centre(const Patch& patch, const Moments& spot) {
    cv::Point2d centre = spot.centre;
    for (int round = 0; round < 4; ++round) {
        const cv::Point place = centre;
        const cv::Point half(std::min(place.x, patch.light.cols - 1 - place.x),
                             std::min(place.y, patch.light.rows - 1 - place.y));
        const cv::Rect part = cv::Rect(place - half, place + half + cv::Point(1, 1)) & spot.bounds(4);
        if (part.empty()) break;
        centre = centroid_of(patch.light(part)) + cv::Point2d(part.tl());
    }
    return centre;
}

/// The moments are then the halo's. If an edge cuts that, only the core still shows where the spot is.
bool stands_on_halo(const Cuts& cuts, const Moments& spot) {
    // A Gaussian's standard deviation is 0.42 of its FWHM.
    return cuts.fwhm[0] && cuts.fwhm[1] && std::sqrt(spot.xx * spot.yy) > *cuts.fwhm[0] * *cuts.fwhm[1];
}

}  // namespace

Spot measure_spot(Counts counts) {
    counts.remove_hot_pixels();
    const cv::Rect whole = rectangle(counts.window());
    SpotInPatch found{Patch(counts, whole, bin_for(whole.size())), {}};
    auto& [patch, spot] = found;
    spot = require_spot(patch);
    if (zoom_to_spot(counts, found)) spot = require_spot(patch);

    // The spot's size says where the background lies, and the background changes that size.
    Background background;
    std::optional<Settled> tight;
    for (int round = 0; round < 6; ++round) {
        background = background_around(patch, spot);
        patch.subtract(background.plane);
        tight = settle(patch, spot, Area::tight);
        if (!tight || tight->error > largest_width_error) break;
        const bool is_steady = std::abs(tight->moments.major() / spot.major() - 1) < 0.01 + tight->error;
        spot = tight->moments;
        if (round < 5 && zoom_to_spot(counts, found)) continue;
        if (is_steady) break;
    }

    if (!background.is_even) patch.subtract({.level = pedestal_under(patch, spot)});
    const Cuts cuts = cuts_through(patch, spot);
    const double at_edge = light_at_edge(patch, spot) / cuts.height;
    if (!(at_edge <= most_at_edge)) throw Error(Cause::out_of_range, "the edge of the frame or region cuts the spot");
    Spot result{.clipped = clipped_share(counts, patch.to_frame(spot))};
    if (cuts.fwhm[0]) result.fwhm_x = *cuts.fwhm[0] * patch.bin;
    if (cuts.fwhm[1]) result.fwhm_y = *cuts.fwhm[1] * patch.bin;
    if (!result.fwhm_x || !result.fwhm_y)
        result.faults.emplace_back("the spot has no half maximum along a line through its middle");

    if (at_edge > most_at_edge_for_widths) {
        result.faults.emplace_back("the spot's wings pass the edge, so its D4σ widths and its energy are unknown");
        spot.centre = stands_on_halo(cuts, spot) ? cuts.middle : balanced_centre(patch, spot);
    } else {
        result.energy = encircled_energy(patch, spot);
        // No plane tells faint wings from a background that is uneven, and second moments hang on those wings. The
        // baseline that beam profilers use then keeps them finite, and comparable with theirs.
        if (!background.is_even) patch.subtract(unlit_baseline(counts, patch));
        const std::optional<Settled> iso = tight ? iso_moments(patch, *tight) : std::nullopt;
        if (iso && iso->error <= largest_width_error && iso->moments.minor() < 2.5 * spot.minor()) {
            spot = iso->moments;
            result.widths = widths_of(patch, spot);
        } else {
            result.faults.emplace_back("the spot is too faint against its background for D4σ widths");
        }
    }
    const cv::Point2d centre = patch.to_frame(spot).centre;
    result.x = centre.x;
    result.y = centre.y;
    return result;
}

}  // namespace lightbench::calibration
