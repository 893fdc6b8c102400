#pragma once

#include "sim/twin/backend/backend.hpp"

struct fftwf_plan_s;

namespace lightbench::twin {

/// One out-of-place transform, which leaves its input as it was. Thread-safe.
class Transform {
public:
    /// The sign of the exponent.
    enum Sign { forward = -1, backward = 1 };

    Transform(int length, Sign sign);

    /// Refuses arrays that overlap, or that do not start on cache lines as the back end's buffers do.
    void operator()(Complex* from, Complex* to) const;

private:
    fftwf_plan_s* plan_;
    int length_;
};

/// A transform of a square array along both axes. Thread-safe.
class PlaneTransform {
public:
    PlaneTransform(int side, Transform::Sign sign);

    /// Zeros. Its rows are a little longer than the side, so that a column does not crowd into a few sets of the cache.
    Buffer<Complex> allocate() const;
    /// `from` and `to` are from `allocate`, and may be the same. `scratch` is another, at least as large.
    void operator()(const Buffer<Complex>& from, const Buffer<Complex>& to, const Buffer<Complex>& scratch) const;

    /// As many columns as a cache line holds. The side is a multiple of it.
    static constexpr int strip = 8;
    /// Transforms a strip of columns, from `first` on, into the top rows of `to`. Both are from `allocate`.
    void strip_to_rows(const Buffer<Complex>& from, int first, const Buffer<Complex>& to) const;
    void along_row(Complex* from, Complex* to) const { row_(from, to); }

private:
    int side_;
    int stride_;
    fftwf_plan_s* columns_to_rows_;
    fftwf_plan_s* strip_to_rows_;
    Transform row_;
};

}  // namespace lightbench::twin
