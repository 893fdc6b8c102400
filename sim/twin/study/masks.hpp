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
};

/// For each layer, its heights and a binary mask for each etch; and masks.csv, which lists the etches' depths.
FileSet::Contents fabrication_files(const Design& design, const MaskOptions& options);

}  // namespace lightbench::twin
