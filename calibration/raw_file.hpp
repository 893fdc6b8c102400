#pragma once

#include <filesystem>
#include <optional>

#include "common/sensor.hpp"

namespace lightbench::calibration {

/// What `lightbench unmix` is asked to do.
struct UnmixJob {
    std::filesystem::path raw;
    std::filesystem::path matrix;
    std::filesystem::path out;
    std::filesystem::path dark;  ///< May be empty, as may `flat`.
    std::filesystem::path flat;
    std::optional<Mosaic> mosaic;  ///< A DNG has its own, and its own black level.
    std::optional<double> black;
    std::optional<int> bits;  ///< The sensor's. With it, data in the top bits of 16 is shifted down.
    bool cells = false;
};

struct UnmixOutcome {
    Shape shape;
    double clipped = 0;  ///< The share of raw pixels.
};

UnmixOutcome unmix_file(UnmixJob job);

}  // namespace lightbench::calibration
