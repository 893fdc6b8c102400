#pragma once

#include <optional>

#include "calibration/reduction/spot/patch.hpp"

namespace lightbench::calibration::spot {

/// The strongest spot that stands clear of the noise, as its bright core suggests it. It is rough, but hard to upset.
std::optional<Moments> find_spot(const Patch& patch);

/// What moments are summed over. Each turns with the spot.
enum class Area {
    tight,  ///< The ellipse of twice its widths. That holds all of a Gaussian, and little noise.
    iso,    ///< The rectangle of three times its widths, as in ISO 11146.
};

/// How much noise an area lets into a width: half the root of the integral of (x^2 - 1)^2, for unit variance.
constexpr double noise_gain(Area area) { return area == Area::tight ? 17.7 : 92; }

struct Settled {
    Moments moments;
    double error = 0;  ///< The relative standard error that noise gives the smaller width.
};

/// Sums over the area of `start`, then over that of the result, and so on. No value if that comes to no rest.
std::optional<Settled> settle(const Patch& patch, const Moments& start, Area area);

}  // namespace lightbench::calibration::spot
