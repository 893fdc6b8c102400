#include "sim/twin/fit/stack/spectrum.hpp"

#include <algorithm>

#include "common/metrics.hpp"
#include "sim/twin/backend/cpu.hpp"
#include "sim/twin/optics/layout.hpp"

namespace lightbench::twin {
namespace {

Field rows_transformed_and_transposed(const Field& values, int length, Transform::Sign sign) {
    const Transform transform(length, sign);
    const auto from = cpu_backend().allocate<Complex>(1, length);
    const auto to = cpu_backend().allocate<Complex>(1, length);
    std::fill_n(from.data(), length, Complex());
    Field result({length, values.rows()});
    for (int y = 0; y < values.rows(); ++y) {
        std::copy_n(values.row(y), values.columns(), from.data());
        transform(from.data(), to.data());
        for (int x = 0; x < length; ++x) result(x, y) = to.data()[x];
    }
    return result;
}

/// Of the image with zero mean and unit length.
Field spectrum_of(const Image& image, Shape shape) {
    const double mean = sum_of(image.values()) / static_cast<double>(image.size());
    double squares = 1e-60;
    for (const float value : image.values()) squares += (value - mean) * (value - mean);
    Field values(image.shape());
    std::ranges::transform(image.values(), values.data(), [&, length = std::sqrt(squares)](float value) {
        return static_cast<float>((value - mean) / length);
    });
    return transformed(values, shape, Transform::forward);
}

}  // namespace

Field transformed(const Field& values, Shape shape, Transform::Sign sign) {
    return rows_transformed_and_transposed(rows_transformed_and_transposed(values, shape.columns, sign), shape.rows,
                                           sign);
}

Shape fast_shape(Shape least) {
    return {static_cast<int>(fast_length(least.rows)), static_cast<int>(fast_length(least.columns))};
}

Overlay best_overlay(const Image& image, const Image& moved) {
    const Shape reach{image.rows() / 4, image.columns() / 4};
    const Shape shape = fast_shape({image.rows() + reach.rows, image.columns() + reach.columns});
    Field product = spectrum_of(moved, shape);
    const Field other = spectrum_of(image, shape);
    for (std::size_t index = 0; index < product.size(); ++index)
        product.data()[index] *= std::conj(other.data()[index]);
    const Field correlation = transformed(product, shape, Transform::backward);
    const auto at = [&](int y, int x) {
        return correlation((y + shape.rows) % shape.rows, (x + shape.columns) % shape.columns).real() /
               static_cast<double>(shape.size());
    };
    Overlay best{0, 0, at(0, 0)};
    for (int y = -reach.rows; y <= reach.rows; ++y) {
        for (int x = -reach.columns; x <= reach.columns; ++x) {
            if (at(y, x) > best.pcc) best = {y, x, at(y, x)};
        }
    }
    return best;
}

}  // namespace lightbench::twin
