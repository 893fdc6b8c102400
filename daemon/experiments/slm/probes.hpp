#pragma once

#include "daemon/experiments/slm/layout.hpp"

namespace lightbench::daemon::slm {

/// The patterns of a calibration, which are the same each time. Each is a smooth random phase, which makes a cloud of
/// speckle, on a ramp that sends the cloud in a direction of its own. Some also have patches of fine stripes, from
/// which as much light stays in the cloud as the crosstalk leaves there.
std::vector<Levels> probes_for(const Layout& layout);

/// Stripes send further clouds far out to either side.
bool has_stripes(int probe);

}  // namespace lightbench::daemon::slm
