#pragma once

#include <complex>
#include <memory>
#include <string>

#include "sim/twin/optics/transfer_law.hpp"

namespace lightbench::twin {

using Complex = std::complex<float>;

/// A dense array in a back end's memory. Copies share it.
template <class T>
struct Buffer {
    std::shared_ptr<void> memory;
    int rows = 0;
    int columns = 0;

    T* data() const { return static_cast<T*>(memory.get()); }
    T* row(int index) const { return data() + static_cast<std::size_t>(index) * columns; }
    std::size_t size() const { return static_cast<std::size_t>(rows) * columns; }
    std::size_t bytes() const { return size() * sizeof(T); }
};

/// One row of a banded matrix: it weighs `count` inputs from `first` on, and its weights begin at `start`.
struct BandRow {
    int first;
    int count;
    int start;
};

template <class T>
struct BandBuffer {
    Buffer<BandRow> rows;  ///< One column, with a row per output.
    Buffer<T> weights;

    int outputs() const { return rows.rows; }
};

/// A convolution along one axis. The input is padded with zeros to `in_period` and transformed. Frequency k, from
/// -`half_band` to `half_band`, is read from bin k mod `in_period`, weighted, and added to bin k mod `out_period`.
/// The first `out_count` values of the inverse transform are kept. Neither transform is normalised.
struct ConvolutionAxis {
    int in_period;
    int out_period;
    int out_count;
    int half_band;
    Buffer<Complex> weights;  ///< Indexed by k + `half_band`.
};

struct Convolution {
    ConvolutionAxis y;
    ConvolutionAxis x;
    /// A further weight, from `tabulate`, that depends on |ky| and |kx|. It may be left empty to save memory.
    Buffer<Complex> transfer;
    TransferLaw law;  ///< Computed at each use, where `transfer` is empty.
};

/// Transforms and element-wise work, on one kind of processor. It knows no physics. Thread-safe.
class Backend {
public:
    virtual ~Backend() = default;

    virtual std::string name() const = 0;

    /// `law` at every frequency of one quadrant, in whichever order suits `convolve`.
    virtual Buffer<Complex> tabulate(const TransferLaw& law, int y_count, int x_count) = 0;
    /// The same for any values on a quadrant, which have a row for each ky.
    virtual Buffer<Complex> tabulate(const Buffer<Complex>& quadrant) = 0;
    /// Convolves `field`, multiplied first by `screen` unless that is empty.
    virtual Buffer<Complex> convolve(const Convolution& convolution, const Buffer<Complex>& field,
                                     const Buffer<Complex>& screen) = 0;
    /// Applies one matrix along y and another along x.
    virtual Buffer<Complex> resample(const BandBuffer<Complex>& y, const BandBuffer<Complex>& x,
                                     const Buffer<Complex>& values) = 0;
    virtual Buffer<float> resample(const BandBuffer<float>& y, const BandBuffer<float>& x,
                                   const Buffer<float>& values) = 0;
    /// exp(j `scale` value).
    virtual Buffer<Complex> phasors(const Buffer<float>& values, float scale) = 0;
    virtual Buffer<float> imaginary_part(const Buffer<Complex>& values) = 0;
    virtual Buffer<float> squared_magnitude(const Buffer<Complex>& field) = 0;
    virtual Buffer<Complex> weighted_conjugate(const Buffer<float>& weights, const Buffer<Complex>& field) = 0;
    /// Adds a times b to `sum`, which counts as zero while it is empty.
    virtual void add_product(Buffer<Complex>& sum, const Buffer<Complex>& a, const Buffer<Complex>& b) = 0;
    /// Waits for this thread's work, after which other threads may use its results and free its inputs.
    virtual void finish() = 0;

    Buffer<Complex> product(const Buffer<Complex>& a, const Buffer<Complex>& b) {
        Buffer<Complex> result;
        add_product(result, a, b);
        return result;
    }

    template <class T>
    Buffer<T> allocate(int rows, int columns) {
        return {allocate_bytes(sizeof(T) * rows * columns), rows, columns};
    }

    template <class T>
    Buffer<T> upload(const T* values, int rows, int columns) {
        auto buffer = allocate<T>(rows, columns);
        copy(buffer.data(), values, buffer.bytes());
        return buffer;
    }

    template <class T>
    void download(const Buffer<T>& buffer, T* values) {
        copy(values, buffer.data(), buffer.bytes());
        finish();
    }

private:
    virtual std::shared_ptr<void> allocate_bytes(std::size_t bytes) = 0;
    /// In either direction. Host memory that is read may be freed on return.
    virtual void copy(void* to, const void* from, std::size_t bytes) = 0;
};

}  // namespace lightbench::twin
