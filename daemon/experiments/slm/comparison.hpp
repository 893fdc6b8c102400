#pragma once

#include "daemon/analysis/analysis.hpp"
#include "daemon/experiments/slm/findings.hpp"
#include "sim/twin/twin.hpp"

namespace lightbench::daemon::slm {

inline constexpr const char* pcc_name = "twin_pcc";

/// Gives the twin the findings and the levels that the modulator held, and compares its image with the camera's.
std::shared_ptr<Analysis> make_comparison(std::string modulator, std::string camera, const Layout& layout,
                                          const Findings& findings, const twin::Twin& twin);

}  // namespace lightbench::daemon::slm
