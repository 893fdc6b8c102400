#pragma once

#include "daemon/experiments/slm/findings.hpp"

namespace lightbench::daemon::slm {

/// Chooses the levels that give the light a wanted phase, whatever the modulator's response and wavefront.
class Correction {
public:
    Correction(const Layout& layout, const Findings& findings);

    /// In `wanted`, the modulator's number of levels stands for one whole wave of delay.
    Levels applied_to(const Levels& wanted) const;

private:
    int levels_;
    Array2<std::uint16_t> flattening_;      ///< The phase that cancels the wavefront, in 65536ths of a wave.
    std::vector<std::uint8_t> best_level_;  ///< By phase, in that unit.
};

}  // namespace lightbench::daemon::slm
