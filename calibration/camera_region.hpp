#pragma once

#include "calibration/record.hpp"
#include "common/sensor.hpp"

// The part of a large sensor that holds the image. Calibrations and comparisons keep only that of each frame.
namespace lightbench::calibration {

/// The region that the record `find` has picked from `whole`. With no such record it is `whole` itself.
SensorFormat region_of(const SensorFormat& whole, const Records& records);
void store_region(const SensorFormat& region, Record& found);

/// The pixels of `region`, from a frame in the format `whole`.
Frame cropped(Frame frame, const SensorFormat& whole, const SensorFormat& region);

}  // namespace lightbench::calibration
