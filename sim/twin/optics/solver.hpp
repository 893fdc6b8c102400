#pragma once

#include "sim/twin/optics/interpolation.hpp"
#include "sim/twin/optics/propagator.hpp"

namespace lightbench::twin {

/// Chooses grids and wavelengths that are fine enough, and refuses where it cannot. Thread-safe.
class Solver {
public:
    explicit Solver(const TwinOptions& options);

    /// An image, and what it took.
    struct Solution {
        Image image;
        double density = HUGE_VAL;  ///< The limit on the samples per metre; infinite if every ray was carried.
        int wavelengths = 1;
    };

    /// `amplitude` is the complex amplitude of the input's pixels.
    Solution solve(const Design& design, const Field& amplitude, const Light& light);

    /// Refuses a layout that is past the memory limit.
    std::shared_ptr<const Layout> layout(const Path& path, double most_density);
    Propagator propagator(Path path, std::shared_ptr<const Layout> layout);
    Propagator propagator(Path path, double most_density);

    Backend& backend() const { return backend_; }
    const Cache& cache() const { return cache_; }

private:
    Solution solve_line(const Path& path, const Field& amplitude);

    TwinOptions options_;
    Backend& backend_;
    Cache cache_;
};

/// The complex amplitude that `values` encode. Refuses the wrong shape, and values that the encoding cannot have.
Field amplitude_of(const InputPlane& input, Field values);
Field amplitude_of(const InputPlane& input, const Image& values);

/// The wavelength at `position`, from -1 to 1, in the band.
inline Length wavelength_at(const Light& light, double position) {
    return light.wavelength + light.bandwidth * (position / 2);
}

}  // namespace lightbench::twin
