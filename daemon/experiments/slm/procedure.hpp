#pragma once

#include "daemon/experiments/slm/setup.hpp"

namespace lightbench::daemon::slm {

/// Shows the probes, fits what the camera saw, and keeps the record. Refuses a fit that does not explain the captures.
void calibrate(const Setup& setup, ProcedureRig& rig);

}  // namespace lightbench::daemon::slm
