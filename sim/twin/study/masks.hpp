#pragma once

#include <optional>

#include "sim/twin/design.hpp"

namespace lightbench::twin {

struct MaskOptions {
    /// How phase layers become etched ones: one wave of this wavelength, in so many levels of this material.
    std::optional<Length> wavelength;
    Material material = Material::named("fused-silica");
    int levels = 16;
    /// Layers, from 0, that are etched from the output's side, and so are drawn mirrored in x.
    std::vector<int> mirrored;
    /// By how much the foundry etches deeper than it is asked to: one for all layers, or one for each. With none, a
    /// layer's `ordered_step` tells.
    std::vector<Fraction> etch_errors;
};

/// For each layer, its heights and a binary mask for each etch; and masks.csv, which lists the etches. Heights
/// and depths are those to order.
FileSet::Contents fabrication_files(const Design& design, const MaskOptions& options);

}  // namespace lightbench::twin
