#pragma once

#include <optional>

#include "sim/twin/material.hpp"

namespace lightbench::twin {

/// A planar waveguide, in which light spreads along x only. In a design that has one, the input's pixels are couplers
/// that stand in one line, row after row; each layer is one row of phase shifters; and the output's pixels are ports.
struct Slab {
    Material core;
    std::optional<Length> thickness;  ///< With none, the core's index is the effective one.
    Material cladding;
    /// The layers' phases hold here. A phase shifter is a delay, so its phase falls as the wavelength rises.
    std::optional<Length> phases_at;
    std::optional<Angle> half_amplitude_at;  ///< The angle of incidence at which a row passes half the amplitude.
    /// Of the Gaussian modes: where the amplitude falls to 1/e.
    Length input_waist;
    Length output_waist;

    /// The effective index of the fundamental TE mode.
    double index(Length wavelength) const;

    bool operator==(const Slab&) const = default;
};

}  // namespace lightbench::twin
