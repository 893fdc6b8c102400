#pragma once

#include "sim/twin/backend/backend.hpp"
#include "sim/twin/cache_key.hpp"
#include "sim/twin/optics/path.hpp"

namespace lightbench::twin {

/// The value of `make`, cached, and finished so that any thread may use it. It holds so many complex `values`.
template <class Make>
auto shared(SharedCache& cache, Backend& backend, const Key& key, std::size_t values, Make make) {
    return cached(cache, key, values * sizeof(Complex), [&] {
        auto value = make();
        backend.finish();
        return value;
    });
}

/// What each layer multiplies the light by, on `Path::cells_of_layer`. Thread-safe. It has a cache of its own, so that
/// kernels, which are quick to make, cannot push out a pass through a thick relief.
class Transmissions {
public:
    Transmissions(Backend& backend, DataSize cache_size)
        : backend_(backend), cache_(static_cast<std::size_t>(cache_size.si())) {}

    Buffer<Complex> of(const Path& path, int layer) const;
    /// Does the slow part of `of` now.
    void prepare(const Path& path, int layer) const;
    /// Of all that `of` depends on.
    static std::uint64_t fingerprint(const Path& path, int layer);

    /// The derivatives of a loss with respect to the relief. `by_phase` holds those with respect to the transmission,
    /// times the transmission, and counts as zero while it is empty.
    Image relief_gradient(const Path& path, int layer, const Buffer<Complex>& by_phase) const;

private:
    Buffer<Complex> sampled(const Path& path, int layer) const;
    /// exp(j `scale` relief), on the cells.
    Buffer<Complex> phasors(const Path& path, int layer, double scale) const;

    Backend& backend_;
    mutable SharedCache cache_;
};

}  // namespace lightbench::twin
