#pragma once

#include "daemon/analysis/sweep_fit.hpp"

namespace lightbench::daemon {

/// Least squares for readings whose noise may grow with the light: dim ones count more, as far as the scatter bears
/// that out. No value if the rows cannot tell the coefficients apart.
std::optional<calibration::Regression> fit_readings(std::span<const FitModel::Sample> samples,
                                                    const std::function<calibration::Regression::Row(double)>& row_at);

}  // namespace lightbench::daemon
