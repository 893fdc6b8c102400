#pragma once

#include <numbers>

#include "calibration/record.hpp"
#include "daemon/experiments/slm/layout.hpp"
#include "sim/twin/modulator.hpp"

namespace lightbench::daemon::slm {

/// What a calibration finds. The field that leaves the modulator is
/// amplitude exp(j wavefront) transmission + unmodulated. Those three lie on the coarse grid.
struct Findings {
    twin::Modulator modulator;
    Image amplitude;
    Image wavefront;  ///< In radians of delay.
    Field unmodulated;
    Pose pose;

    /// The first term, without the transmission.
    Field beam() const;
};

/// The lit area has over this share of the peak amplitude, and so over 1/e^2 of the peak intensity.
inline constexpr float lit_amplitude = 1 / std::numbers::e_v<float>;

struct Fit {
    /// The wavefront has no tilt and a mean of zero over the lit area, and the brightest amplitude is 1.
    Findings findings;
    /// Of the captures and their predictions, for the probe that agrees least.
    double pcc = 0;
    /// How far the wavefront moves, rms over the lit area, once it no longer has to be smooth.
    Length doubt;
};

inline const calibration::Subject subject{"slm"};

calibration::Record record_of(const Layout& layout, const Fit& fit);
Findings findings_in(const Layout& layout, const calibration::Record& record);

}  // namespace lightbench::daemon::slm
