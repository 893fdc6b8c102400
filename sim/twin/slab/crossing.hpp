#pragma once

#include <optional>
#include <vector>

#include "sim/twin/backend/backend.hpp"
#include "sim/twin/optics/layout.hpp"

namespace lightbench::twin {

/// The field along a line across a slab.
using Samples = std::vector<Complex>;

/// Carries a field over one gap of a slab, by the Rayleigh-Sommerfeld kernel of two dimensions, (j k z / 2r) H1(kr).
/// Nothing wraps round. Thread-safe.
class SlabCrossing {
public:
    /// In metres. Both lines are sampled alike, and `gap` is a wavelength or more.
    struct Geometry {
        double wavenumber;
        double gap;
        double shift;  ///< Of the second line's centre from the first's.
        double spacing;
        /// The sine of the angle at which the second line takes in half the amplitude; infinite if it takes in all.
        double half_sine;
        int from_count;
        int to_count;
    };

    SlabCrossing(const Geometry& geometry, SharedCache& cache);

    /// The angular response blurs the kernel, so the ends of its period are kept this many samples from those in use.
    static double margin(double wavenumber, double half_sine, double spacing);

    Samples onward(const Samples& field) const { return convolved(field, false); }
    /// The transpose.
    Samples back(const Samples& field) const { return convolved(field, true); }

private:
    Samples convolved(const Samples& field, bool transposed) const;

    Geometry geometry_;
    Buffer<Complex> spectrum_;
};

}  // namespace lightbench::twin
