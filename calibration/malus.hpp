#pragma once

#include "calibration/uncertainty.hpp"
#include "common/units.hpp"

namespace lightbench::calibration {

/// Malus's law, as mean + swing cos 2 (angle - zero).
struct Malus {
    /// What a reading at `angle` gives a regression.
    static Regression::Row row_at(Angle angle, double weight = 1);
    /// From a regression on such rows.
    explicit Malus(const Regression& fit);

    double at(Angle angle) const;

    double mean;
    double swing;
    double scatter;
    Estimate zero;
    Estimate highest;
    Estimate lowest;
};

}  // namespace lightbench::calibration
