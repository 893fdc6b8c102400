#pragma once

#include <array>

#include "calibration/reduction/spot/patch.hpp"
#include "calibration/reduction/spot/spot.hpp"

namespace lightbench::calibration::spot {

struct Cuts {
    double height = 0;
    cv::Point2d middle;  ///< Where they cross.
    /// Along x and y, without the patch's blur. None where the cut misses the light, as between two lobes.
    std::array<std::optional<double>, 2> fwhm;
};

/// The row and the column through the centroid of the spot's upper half.
Cuts cuts_through(const Patch& patch, const Moments& spot);

/// The brightest that the patch's edge is near the spot, less what noise explains.
double light_at_edge(const Patch& patch, const Moments& spot);

/// The level of any stray light around the spot that is too broad to be its own wings.
double pedestal_under(const Patch& patch, const Moments& spot);

/// The total is that of a circle that grows for as long as the spot's wings add to it.
EncircledEnergy encircled_energy(const Patch& patch, const Moments& spot);

}  // namespace lightbench::calibration::spot
