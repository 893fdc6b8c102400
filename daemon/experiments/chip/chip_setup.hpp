#pragma once

#include "daemon/experiments/chip/chip_model.hpp"
#include "daemon/experiments/fibre/fibre_setup.hpp"

namespace lightbench::daemon {

/// The `chip` section of a bench file, with the selector `task` and the section `fibre`.
struct ChipSetup {
    explicit ChipSetup(const Bench& bench);

    /// All that its calibrations depend on.
    calibration::Conditions conditions() const;

    FibreSetup fibre;
    calibration::Chip chip;
    const Parameter* task = nullptr;
    std::array<const Parameter*, 2> stage{};
    const Parameter* pattern = nullptr;
    // The laser's.
    const Parameter* emission = nullptr;
    const Parameter* wavelength = nullptr;
    const Parameter* power = nullptr;
    // These may be null.
    const Parameter* pulses = nullptr;  ///< The gate that lets them through.
    const Parameter* meter_wavelength = nullptr;
    Instrument* camera = nullptr;
};

/// Each task's design and ports, as far as the file alone tells them.
std::map<std::string, calibration::Structure> structures_in(const yaml::Node& bench);

}  // namespace lightbench::daemon
