#pragma once

#include <optional>
#include <string>
#include <vector>

#include "calibration/reduction/counts.hpp"

namespace lightbench::calibration {

/// The second-moment widths of ISO 11146: four standard deviations, which is the 1/e^2 diameter of a Gaussian.
struct SpotWidths {
    double x = 0;
    double y = 0;
    double major = 0;
    double minor = 0;
    Angle angle;  ///< Of the major axis, from x towards y, within a quarter turn either way.
};

/// The light within circles about a spot's centre.
struct EncircledEnergy {
    double share_within(double radius) const;
    double radius_holding(double share) const;

    double total = 0;
    double step = 0;
    std::vector<double> shares;  ///< Within 0, 1, 2 ... steps.
};

/// Lengths are in pixels, and places count from the middle of the frame's first pixel.
struct Spot {
    double x = 0;
    double y = 0;
    std::optional<double> fwhm_x;  ///< Along the row through its brightest part, between the outermost crossings.
    std::optional<double> fwhm_y;
    std::optional<SpotWidths> widths;
    std::optional<EncircledEnergy> energy;
    double clipped = 0;               ///< The pixels that clip, as a share of those within its widths.
    std::vector<std::string> faults;  ///< Why any of the above is absent.
};

/// The fewest rows and columns in which a spot can be told from its background.
constexpr int least_spot_window = 8;

/// Finds the strongest spot in the window of `counts`, and measures it without hot pixels and background.
/// Throws if there is none, or if the window's edge cuts it.
Spot measure_spot(Counts counts);

}  // namespace lightbench::calibration
