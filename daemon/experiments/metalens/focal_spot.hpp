// The brightest spot of one plane. Lengths are in pixels.
#pragma once

#include "calibration/reduction/counts.hpp"

namespace lightbench::daemon::metalens {

/// The radius within which light counts as focused, in units of the spot's own FWHM.
constexpr double focused_widths = 3;
/// The radius of the light that a Strehl ratio is relative to, in units of a perfect spot's FWHM.
constexpr double strehl_widths = 8;

/// What the frame's edge cuts has no value.
struct FocalSpot {
    double peak = 0;  ///< At its middle, which far from focus may be dark.
    std::optional<double> fwhm;
    std::optional<double> power;      ///< Within `focused_widths`.
    std::optional<double> sharpness;  ///< The peak over the light within `strehl_widths`.
};

/// `dark_level` is what is still to be taken off `counts`. Throws if there is no light.
FocalSpot measure_focal_spot(const calibration::Counts& counts, double dark_level, double airy_width);
FocalSpot measure_focal_spot(Image light, double airy_width);

}  // namespace lightbench::daemon::metalens
