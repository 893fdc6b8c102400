#pragma once

#include <functional>

#include "daemon/store/reader.hpp"

namespace lightbench::twin {
class Twin;
}

namespace lightbench::daemon::exchange {

/// Gives a point's object, captures and twins, or none for a point that has no scores.
using ImageSource = std::function<store::NamedImages(std::int64_t point)>;

/// Computes them at the sensor's resolution, from the raw frames and with the calibrations that the run used. `reader`
/// must outlive the result.
ImageSource sensor_images_of(store::Reader& reader, store::RunId run, twin::Twin& twin);

/// For the Python package, which reads a data folder with no daemon. For each point whose number is on standard input,
/// it prints each image as a line "POINT ROWS COLUMNS NAME" that is followed by its float32 values.
void print_sensor_images(store::Reader& reader, store::RunId run);

}  // namespace lightbench::daemon::exchange
