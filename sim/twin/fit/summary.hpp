#pragma once

#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>

#include "sim/twin/fit/fit.hpp"

// A fit as the commands print it. `names` has one name for each capture.
namespace lightbench::twin {

/// Whole lines, for a terminal.
std::string fit_text(const Fit& fit, std::span<const Capture> captures, std::span<const std::string> names);

/// In SI units.
nlohmann::ordered_json fit_json(const Fit& fit, std::span<const Capture> captures, std::span<const std::string> names);

/// The name of the term by which the distance of the capture at `index` differs from the one given:
/// "capture1.distance".
std::string distance_term_name(std::size_t index);

}  // namespace lightbench::twin
