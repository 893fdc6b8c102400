#pragma once

#include "calibration/procedure.hpp"

namespace lightbench::calibration {

/// A fibre on two stages, and the meter behind it. It needs no camera.
struct Fibre {
    struct Axis {
        std::string name;
        Length start;
        Length low;  ///< The search stays from here to `high`.
        Length high;
    };

    std::array<Axis, 2> axes;
    std::string meter;
    Length spot;  ///< The offset at which the coupled power falls to 1/e.
};

/// Finds the peak from no signal, and leaves the stages there. With no peak, they go back to their start.
Record peak_fibre(const Fibre& fibre, Rig& rig);

}  // namespace lightbench::calibration
