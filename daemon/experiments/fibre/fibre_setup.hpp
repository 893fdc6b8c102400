#pragma once

#include "daemon/bench/bench.hpp"
#include "daemon/experiments/fibre/peaking.hpp"

namespace lightbench::daemon {

/// The `fibre` section of a bench file.
struct FibreSetup {
    explicit FibreSetup(const Bench& bench);

    /// The search round where the stages are at `present`.
    calibration::Fibre centred_on(const Settings& present) const;

    calibration::Fibre fibre;  ///< Its axes hold the limits of their travel.
    Length reach;
    std::array<const Parameter*, 2> axes{};
    const Parameter* meter = nullptr;
    Settings settings;
};

/// Two different linear axes.
std::array<const Parameter*, 2> axes_in(const yaml::Node& names, const Catalog& catalog);

}  // namespace lightbench::daemon
