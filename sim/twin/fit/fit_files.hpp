#pragma once

#include <filesystem>
#include <span>

#include "sim/twin/fit/fit.hpp"

namespace lightbench::twin {

/// With the first layer as the origin, as the fit counts its errors.
Design recentred(Design design);

/// Every file that `write_fit` may write for these captures, so that a command can refuse to replace its inputs.
std::vector<std::filesystem::path> fit_paths(const Design& design, std::span<const Capture> captures,
                                             const FitOptions& options, const std::filesystem::path& out);

/// Writes the fitted design to `out`, and beside it that of a second mounting, a picture of each capture's residual,
/// and the input's field if it was refined. Returns lines that say what it wrote.
std::string write_fit(const Design& design, const Fit& fit, std::span<const Capture> captures,
                      const std::filesystem::path& out);

}  // namespace lightbench::twin
