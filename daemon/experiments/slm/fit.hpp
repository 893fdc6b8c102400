#pragma once

#include <functional>

#include "daemon/experiments/slm/findings.hpp"

namespace lightbench::daemon::slm {

/// Finds the beam, the liquid crystal and the camera's pose that explain what the camera saw of the probes. `captures`
/// are binned as the layout says, have the dark taken off, and are NaN where they clip. `between_steps` may throw.
Fit fit(const Layout& layout, const std::vector<Levels>& probes, const std::vector<Image>& captures,
        const std::function<void()>& between_steps);

}  // namespace lightbench::daemon::slm
