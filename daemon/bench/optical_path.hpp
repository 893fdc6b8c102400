#pragma once

#include "calibration/record.hpp"
#include "calibration/scene.hpp"
#include "daemon/bench/catalog.hpp"

namespace lightbench::daemon {

/// The `optics` section of a bench file: what lets a capture be compared with the twin.
struct OpticalPath {
    OpticalPath(const yaml::Node& bench, const Catalog& catalog, const Instruments& instruments);

    calibration::Optics optics;
    Instrument* camera = nullptr;
    const Parameter* wavelength = nullptr;  ///< Null where the source has one fixed line.
    const Parameter* amplitude = nullptr;
    Length fixed_wavelength;
    /// The selectors of these names. The last two may be null.
    const Parameter* object = nullptr;
    const Parameter* direction = nullptr;
    const Parameter* device = nullptr;

    Settings calibration_settings;
    std::vector<Length> calibration_wavelengths;
    /// All but those that a plan can change.
    calibration::Conditions conditions;

    /// What the camera sees under expanded settings. Refuses those that leave it open.
    calibration::Scene scene(const Settings& settings) const;
    /// The settings that give a scene.
    Settings settings_for(const calibration::Scene& scene) const;
};

}  // namespace lightbench::daemon
