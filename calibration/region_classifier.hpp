#pragma once

#include "calibration/classification.hpp"
#include "calibration/reduction/placement.hpp"
#include "calibration/scene.hpp"
#include "sim/twin/twin.hpp"

namespace lightbench::calibration {

/// Reads each class from a region of the camera.
std::shared_ptr<const Classifier> make_region_classifier(Optics optics, Records records, twin::Twin& twin);

/// The sensor's pixels on a region, as a field of one pixel. Refuses a region that the frame does not hold whole.
FieldMap map_of_region(const SensorFormat& sensor, const twin::Region& region, Placement placement);

}  // namespace lightbench::calibration
