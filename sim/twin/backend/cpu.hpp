#pragma once

#include "sim/twin/backend/backend.hpp"

namespace lightbench::twin {

/// FFTW and the machine's cores. Its buffers are ordinary memory.
Backend& cpu_backend();

Buffer<Complex> convolve_on_cpu(const Convolution& convolution, const Buffer<Complex>& field,
                                const Buffer<Complex>& screen);

template <class T>
Buffer<T> transposed(const Buffer<T>& values);

/// Aligned memory that is kept for reuse, since fresh pages cost about as much as transforming them.
std::shared_ptr<void> pooled_memory(std::size_t bytes);

}  // namespace lightbench::twin
