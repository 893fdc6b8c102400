#pragma once

#include <algorithm>

#include "sim/twin/design.hpp"

namespace lightbench::twin {

/// How finely an etched layer is sampled, where flat features with a phase each do not describe it.
struct ReliefPlan {
    /// Along each side of a feature; an even number. Zero where flat features do describe it.
    int samples = 0;
    /// Zero for a thin relief, which is sampled only for its rounded edges.
    int slices = 0;
    double lowest = 0;  ///< The least height, in metres.
    double depth = 0;   ///< From there to the greatest.
    double slice_depth = 0;

    /// Light arrives and leaves on cells that are two samples wide.
    int cells_per_feature() const { return std::max(1, samples / 2); }
    Shape cells(Shape features) const {
        return {features.rows * cells_per_feature(), features.columns * cells_per_feature()};
    }
};

ReliefPlan plan_relief(const Layer& layer, Length wavelength, ReliefOptics optics);

/// The share of the power that the layer's surface lets through, at normal incidence.
double surface_transmission(const Layer& layer, Length wavelength, ReliefOptics optics);

}  // namespace lightbench::twin
