#pragma once

#include <span>

#include "calibration/record.hpp"
#include "calibration/scene.hpp"

// The calibrations that travel with a folder of captures.
namespace lightbench::daemon::exchange {

/// As records.json, with the arrays beside it. Each record says which sensor and design it was made for.
void write_records(const calibration::Records& records, const SensorFormat& sensor, const twin::Design& design,
                   const std::filesystem::path& folder);

/// Refuses records of another sensor, and leaves out the fit and the registrations of another design. Records that name
/// no design were made with thin reliefs, so they make those of `optics` thin.
calibration::Records read_records(const File& file, const SensorFormat& sensor, calibration::Optics& optics);

/// Refuses frames whose counts cannot be those that the records were made from. Fresh `dark` frames may set another
/// level.
void require_same_counts(const calibration::Records& records, std::span<const Frame> frames,
                         std::span<const Frame> dark);

}  // namespace lightbench::daemon::exchange
