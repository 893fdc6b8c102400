#pragma once

#include "sim/twin/backend/backend.hpp"
#include "sim/twin/optics/layout.hpp"

namespace lightbench::twin {

template <class T>
Buffer<T> uploaded(Backend& backend, const Array2<T>& values) {
    return backend.upload(values.data(), values.rows(), values.columns());
}

template <class T>
Array2<T> downloaded(Backend& backend, const Buffer<T>& buffer) {
    Array2<T> values({buffer.rows, buffer.columns});
    backend.download(buffer, values.data());
    return values;
}

void add_scaled(Image& sum, const Image& image, double scale);

/// A banded matrix whose rows move steadily to the right.
template <class T>
struct Band {
    int inputs = 0;
    std::vector<BandRow> rows;
    std::vector<T> weights;

    Band transposed() const;
    /// The part that reads only every `stride`th input, from `first` on.
    Band thinned(int first, int stride) const;
    BandBuffer<T> uploaded(Backend& backend) const;
};

/// Takes a function's samples to its integral over each cell, in units of `unit`. Its transpose therefore takes flat
/// cells to the samples that stand for them. A real band leaves out the grid's carriers.
template <class T>
Band<T> cell_integrals(const Grid& grid, const Cells& cells, double unit);

/// Takes the values of `cells` to their integral over each of `pixels`, in units of `unit`.
Band<float> cell_overlaps(const Cells& cells, const Cells& pixels, double unit);

/// Makes `band` read its samples through a Gaussian, whose standard deviation is so many samples.
Band<float> blurred(const Band<float>& band, double deviation);

/// The samples of `values` on axes turned by `angle`. The opposite angle gives the transpose.
template <class T>
Buffer<T> on_turned_axes(Backend& backend, const Buffer<T>& values, const PerAxis<Grid>& grids, Angle angle);

/// The function that `samples` stand for, at the centres of pixels that have the grids' middle and are turned from
/// them.
Field values_at_pixels(const Field& samples, const PerAxis<Grid>& grids, Shape pixels, double pitch, Angle turn);

/// A point of a rule for the mean over -1 to 1.
struct QuadraturePoint {
    double position;
    double weight;
};

std::vector<QuadraturePoint> gauss_legendre(int count);

}  // namespace lightbench::twin
