// Polarization, by Jones's calculus. Angles count from +x towards +y.
#pragma once

#include <array>
#include <complex>
#include <vector>

#include "common/units.hpp"

namespace lightbench::twin {

/// The field along x and along y.
using Jones = std::array<std::complex<double>, 2>;

struct Polarization {
    enum class Kind {
        linear,
        left,  ///< The field turns from +x towards +y, in light that travels along +z.
        right,
    };

    Kind kind = Kind::linear;
    Angle angle;  ///< Of linear light.

    /// Of unit intensity, for light that travels along +z.
    Jones vector() const;

    bool operator==(const Polarization&) const = default;
};

/// A polarizer or a wave plate. It is thin, and wider than the beam.
struct Plate {
    int after = 0;     ///< How many entries of the design's stack lie before it.
    Angle angle;       ///< Of a polarizer's passing axis, or a wave plate's fast one.
    Fraction across;   ///< The share that it passes of light polarized across that axis. A wave plate passes all.
    Angle retardance;  ///< Of that light. A polarizer has none.
    Length at;         ///< The wavelength of that retardance. Zero where it is the same at all.

    bool is_polarizer() const { return across < 100_percent; }
    Jones pass(const Jones& light, Length wavelength) const;

    bool operator==(const Plate&) const = default;
};

}  // namespace lightbench::twin
