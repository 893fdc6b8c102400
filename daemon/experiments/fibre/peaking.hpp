#pragma once

#include <functional>

#include "calibration/procedure.hpp"

namespace lightbench::calibration {

/// Of a pair of axes.
using Position = std::array<Length, 2>;

/// A fibre on two stages, and the meter behind it. It needs no camera.
struct Fibre {
    struct Axis {
        std::string name;
        Length start;
        Length low;  ///< The search stays from here to `high`.
        Length high;

        /// Starts the search at `centre`, and narrows it to `reach` either side.
        void centre_on(Length centre, Length reach);
    };

    std::array<Axis, 2> axes;
    Length spot;  ///< The offset at which the coupled power falls to 1/e.
};

/// Finds the peak of what `read` gives, and leaves the stages there. With no peak, they go back to their start.
/// It scans the whole range first, unless it is told the `background`: then the start must catch some of the light.
Position find_peak(const Fibre& fibre, const std::function<double(const Position&)>& read,
                   std::optional<double> background);

/// The procedure `fibre`, which starts from no signal.
Record peak_fibre(const Fibre& fibre, const std::function<double(const Position&)>& read);

}  // namespace lightbench::calibration
