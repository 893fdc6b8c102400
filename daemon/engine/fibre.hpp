#pragma once

#include "calibration/fibre.hpp"
#include "daemon/bench/bench.hpp"

namespace lightbench::daemon {

/// The `fibre` section of a bench file.
struct FibreSetup {
    /// The search is centred where the stages are at `present`.
    FibreSetup(const Bench& bench, const Settings& present);

    calibration::Fibre fibre;
    Settings settings;
};

}  // namespace lightbench::daemon
