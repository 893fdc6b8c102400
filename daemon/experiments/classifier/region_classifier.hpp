#pragma once

#include "calibration/scene.hpp"
#include "daemon/experiments/classifier/classification.hpp"
#include "sim/twin/twin.hpp"

namespace lightbench::calibration {

/// Reads each class from a region of the camera.
std::shared_ptr<const Classifier> make_region_classifier(Optics optics, Records records, twin::Twin& twin);

}  // namespace lightbench::calibration
