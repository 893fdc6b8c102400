#pragma once

#include "calibration/reduction/placement.hpp"

namespace lightbench::calibration {

/// The optical system in the bench's coordinates, as it is mounted for `view`.
twin::Design design_for(const Optics& optics, const Records& records, View view);

/// Refuses a name that the bench does not have, with the nearest.
const Image& object_named(const Optics& optics, const std::string& name);

std::vector<Length> wavelengths_of(const Scene& scene);

/// Adds to `mosaic` what a sensor with this `response` makes of `light`.
void add_as_sensed(const Image& light, const std::array<double, 4>& response, double brightness, Mosaic tile,
                   Image& mosaic);

}  // namespace lightbench::calibration
