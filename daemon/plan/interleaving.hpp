#pragma once

#include "daemon/analysis/observation.hpp"

namespace lightbench::daemon {

/// Which points come before every so many steps of the sweep: a dark point, a calibration point and a reference point.
struct Interleaving {
    std::int64_t dark_every = 0;  ///< 0 is never.
    std::int64_t calibration_every = 0;
    std::int64_t reference_every = 0;

    /// The number of points that the first `steps` steps take.
    std::int64_t points_for(std::int64_t steps) const;
    /// The step that a point belongs to, and its part in it.
    std::pair<std::int64_t, PointKind> locate(std::int64_t point) const;
};

}  // namespace lightbench::daemon
