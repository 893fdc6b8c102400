#pragma once

#include "daemon/report/findings.hpp"

namespace lightbench::daemon::report {

/// Each port's transmission against the wavelength beside the twin's, and its mean loss and isolation.
void report_ports(const RunData& data, Findings& findings);

}  // namespace lightbench::daemon::report
