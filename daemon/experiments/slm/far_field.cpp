#include "daemon/experiments/slm/far_field.hpp"

#include <boost/math/special_functions/sinc.hpp>
#include <cmath>
#include <numbers>

#include "sim/twin/fit/stack/spectrum.hpp"

namespace lightbench::daemon::slm {
namespace {

using Complex = std::complex<float>;

std::vector<float> factors_of(int samples, int padded, double scale) {
    std::vector<float> factors;
    for (int place = -(samples / 2); std::ssize(factors) < samples; ++place) {
        const double smoothing = std::pow(boost::math::sinc_pi(std::numbers::pi * place / padded), 4);
        factors.push_back(static_cast<float>((place % 2 == 0 ? scale : -scale) / smoothing));
    }
    return factors;
}

/// The middle sample goes to index zero, so that the transform varies as slowly as it can.
int wrapped(int sample, int samples, int padded) { return (sample - samples / 2 + padded) % padded; }

}  // namespace

FarField::FarField(const CoarseGrid& grid, const Pose& pose, const Image& used)
    : near_(grid.shape()), padded_(twin::fast_shape(near_)), image_(used.shape()) {
    padded_ = {2 * padded_.rows, 2 * padded_.columns};
    row_factors_ = factors_of(near_.rows, padded_.rows, grid.step() * std::sqrt(std::abs(pose.determinant())));
    column_factors_ = factors_of(near_.columns, padded_.columns, 1);
    const auto taps_at = [&](double frequency, int length) {
        const double place = std::clamp((frequency * grid.step() + 0.5) * length, 1.0, length - 3.0);
        const auto t = static_cast<float>(place - std::floor(place));
        const float s = 1 - t;
        const auto k = static_cast<float>(grid.step() * length);
        return Taps{static_cast<int>(place) - 1,
                    {s * s * s / 6, 2.0F / 3 - t * t * (1 - t / 2), 2.0F / 3 - s * s * (1 - s / 2), t * t * t / 6},
                    {-k * s * s / 2, k * t * (1.5F * t - 2), k * s * (2 - 1.5F * s), k * t * t / 2}};
    };
    pixels_.reserve(used.size());
    for (int y = 0; y < used.rows(); ++y) {
        for (int x = 0; x < used.columns(); ++x) {
            if (used(y, x) == 0) continue;
            const auto [along_x, along_y] = pose.frequency_at(x, y);
            pixels_.push_back({static_cast<std::size_t>(y) * used.columns() + x, taps_at(along_x, padded_.columns),
                               taps_at(along_y, padded_.rows)});
        }
    }
}

FarField::Pass FarField::forward(const Field& near) const {
    Field padded(padded_);
    for (int y = 0; y < near_.rows; ++y) {
        Complex* row = padded.row(wrapped(y, near_.rows, padded_.rows));
        for (int x = 0; x < near_.columns; ++x)
            row[wrapped(x, near_.columns, padded_.columns)] = near(y, x) * (row_factors_[y] * column_factors_[x]);
    }
    const Field spectrum = twin::transformed(padded, padded_, twin::Transform::forward);
    Pass pass{Field(image_), {Field(image_), Field(image_)}};
    for (const auto& [index, x, y] : pixels_) {
        // Down each of the four columns first, since their values lie side by side.
        std::array<Complex, 4> values{};
        std::array<Complex, 4> slopes{};
        for (int row = 0; row < 4; ++row) {
            const Complex* line = spectrum.row(y.first + row) + x.first;
            for (int column = 0; column < 4; ++column) {
                values[column] += y.weights[row] * line[column];
                slopes[column] += y.slopes[row] * line[column];
            }
        }
        const auto sum = [](const std::array<float, 4>& weights, const std::array<Complex, 4>& of) {
            return weights[0] * of[0] + weights[1] * of[1] + weights[2] * of[2] + weights[3] * of[3];
        };
        pass.field.data()[index] = sum(x.weights, values);
        pass.slopes[0].data()[index] = sum(x.slopes, values);
        pass.slopes[1].data()[index] = sum(x.weights, slopes);
    }
    return pass;
}

Field FarField::backward(const Field& gradient) const {
    Field spectrum(padded_);
    for (const auto& [index, x, y] : pixels_) {
        std::array<Complex, 4> values;
        for (int column = 0; column < 4; ++column) values[column] = x.weights[column] * gradient.data()[index];
        for (int row = 0; row < 4; ++row) {
            Complex* line = spectrum.row(y.first + row) + x.first;
            for (int column = 0; column < 4; ++column) line[column] += y.weights[row] * values[column];
        }
    }
    const Field padded = twin::transformed(spectrum, padded_, twin::Transform::backward);
    Field near(near_);
    for (int y = 0; y < near_.rows; ++y) {
        const Complex* row = padded.row(wrapped(y, near_.rows, padded_.rows));
        for (int x = 0; x < near_.columns; ++x)
            near(y, x) = row[wrapped(x, near_.columns, padded_.columns)] * (row_factors_[y] * column_factors_[x]);
    }
    return near;
}

}  // namespace lightbench::daemon::slm
