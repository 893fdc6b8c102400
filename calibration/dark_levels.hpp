#pragma once

#include <map>
#include <optional>

#include "common/units.hpp"

namespace lightbench::calibration {

/// A camera's mean count in the dark, against its exposure.
class DarkLevels {
public:
    /// Replaces any level at that exposure.
    void add(Duration exposure, double level);
    /// The level measured at this exposure, or between two near it. Hot pixels clip in a long exposure, so a line
    /// through exposures far apart would not hold.
    std::optional<double> at(Duration exposure) const;

private:
    std::map<Duration, double> levels_;
};

/// Whether two exposures differ only by a camera's or a file's rounding.
bool same_exposure(Duration one, Duration other);

}  // namespace lightbench::calibration
