#pragma once

#include "daemon/experiments/slm/layout.hpp"
#include "daemon/plan/plan.hpp"

namespace lightbench::daemon::slm {

/// The bench file's section.
struct Setup {
    explicit Setup(const Bench& bench);

    /// Has the plan store, with each point, the levels that the modulator held: a frame under the modulator's name.
    void keep_patterns(Plan& plan) const;
    /// Refuses settings that tune the light away from the section's wavelength.
    void require_own_wavelength(const Settings& settings) const;
    /// On which its record depends, beyond the bench file.
    calibration::Conditions conditions() const;

    const Parameter* pattern;
    const Detector* camera;
    const Parameter* exposure;
    Settings settings;  ///< They hold while it is calibrated.
    Layout layout;
};

}  // namespace lightbench::daemon::slm
