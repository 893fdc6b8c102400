#pragma once

#include <functional>

#include "sim/twin/optics/interpolation.hpp"
#include "sim/twin/optics/propagator.hpp"
#include "sim/twin/slab/slab_propagator.hpp"

namespace lightbench::twin {

/// Chooses grids and wavelengths that are fine enough, and refuses where it cannot. Thread-safe.
class Solver {
public:
    explicit Solver(const TwinOptions& options);

    /// An image, and what it took.
    struct Solution {
        Image image;
        double density = HUGE_VAL;  ///< The limit on the samples per metre; infinite if every ray was carried.
        Propagator::Trace trace;    ///< Empty unless it was asked for.
    };

    /// `amplitudes` are the complex amplitudes of the input's pixels. Each solution depends on its own input alone.
    std::vector<Solution> solve(const Design& design, std::span<const Field> amplitudes, const Light& light) {
        return solve(design, amplitudes, light, design);
    }
    /// With the reliefs of `basis`, as in a `ReliefBasis`.
    std::vector<Solution> solve(const Design& design, std::span<const Field> amplitudes, const Light& light,
                                const Design& basis);

    /// For one line in free space. Each solution has its trace, if they all fit in the memory limit.
    std::vector<Solution> solve_traced(const Design& design, std::span<const Field> amplitudes, const Light& light);
    std::vector<Field> fields(const Design& design, std::span<const Field> amplitudes, const Light& light);

    /// Completes the path's basis, and takes the light through its thick reliefs on every core. Jobs that share a basis
    /// would otherwise wait while one core did that.
    Path prepared(Path path);

    /// A layout that serves as well for paths that differ by small errors of alignment. Refuses one that is past the
    /// memory limit.
    std::shared_ptr<const Layout> layout(const Path& path, double most_density);
    Propagator propagator(Path path, std::shared_ptr<const Layout> layout);
    /// On a layout for this path alone, which can be a smaller one.
    Propagator propagator(Path path, double most_density);
    SlabPropagator slab_propagator(const Design& design, Length wavelength) {
        return {design, wavelength, cache_, options_.memory_limit};
    }

    /// Calls `work(index)` for each job: on every core, if that many jobs of `memory` bytes stay within the limit.
    void run_jobs(int count, double memory, const std::function<void(int)>& work) const;

    Backend& backend() const { return backend_; }

private:
    class Batch;

    std::shared_ptr<const Layout> planned(const Path& path, double most_density, bool serves_nearby_paths);
    void check_memory(const Path& path, const Layout& layout) const;

    TwinOptions options_;
    Backend& backend_;
    SharedCache cache_;
    Transmissions transmissions_;
};

/// Refuses a wavelength or a bandwidth that makes no sense.
void check(const Light& light);

/// Interpolation leaves ripples round zero in the dark.
inline void clip_ripples(Image& image) {
    for (float& value : image.values()) value = std::max(value, 0.0F);
}

/// The wavelength at `position`, from -1 to 1, in the band.
inline Length wavelength_at(const Light& light, double position) {
    return light.wavelength + light.bandwidth * (position / 2);
}

}  // namespace lightbench::twin
