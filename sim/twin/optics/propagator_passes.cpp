// How a propagator reaches a sensor whose samples do not fit in memory all at once. Of n passes, each computes every
// nth row of them. Those rows are a coarser grid with the same period, into which the spectrum simply folds.
#include "sim/twin/optics/interpolation.hpp"
#include "sim/twin/optics/propagator.hpp"

namespace lightbench::twin {

Buffer<Complex> Propagator::rows_of_pass(const Buffer<Complex>& leaving, int pass) const {
    return backend_.convolve(convolution(convolutions_.size() - 1, false, pass), leaving, screens_.back());
}

Image Propagator::sensed_in_passes(const Buffer<Complex>& leaving) const {
    Image image(path_.design.output.pixels);
    for (int pass = 0; pass < layout_->sensor_passes; ++pass) {
        const auto intensity = backend_.squared_magnitude(rows_of_pass(leaving, pass));
        const auto to_rows = sensor_band(y_axis, Towards::cells, pass);
        add_scaled(image, downloaded(backend_, backend_.resample(to_rows, to_pixels_[x_axis], intensity)), 1);
    }
    return image;
}

Buffer<Complex> Propagator::back_in_passes(const Buffer<Complex>& leaving, const Buffer<float>& by_pixel) const {
    Field sum({leaving.rows, leaving.columns});
    for (int pass = 0; pass < layout_->sensor_passes; ++pass) {
        const auto from_rows = sensor_band(y_axis, Towards::samples, pass);
        auto gradient = rows_of_pass(leaving, pass);
        gradient = backend_.weighted_conjugate(backend_.resample(from_rows, from_pixels_[x_axis], by_pixel), gradient);
        gradient = backend_.convolve(convolution(convolutions_.size() - 1, true, pass), gradient, {});
        const Field part = downloaded(backend_, gradient);
        for (std::size_t i = 0; i < sum.size(); ++i) sum.data()[i] += part.data()[i];
    }
    return uploaded(backend_, sum);
}

}  // namespace lightbench::twin
