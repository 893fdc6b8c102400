#pragma once

#include "sim/twin/fit/fit.hpp"

namespace lightbench::twin {

/// Whether `fit` takes these captures as a focal stack: some have a distance, or the input is free.
bool is_focal_stack(std::span<const Capture> captures, const FitOptions& options);

/// Finds each capture's distance, shift, brightness and background, and the input's field if that is free.
Fit fit_focal_stack(const Design& design, std::span<const Capture> captures, const Twin& twin,
                    const FitOptions& options);

/// The fit of the terms that captures have in common. It takes their distances and their inputs as given.
Fit fit_common_terms(const Design& design, std::span<const Capture> captures, const Twin& twin,
                     const FitOptions& options);

}  // namespace lightbench::twin
