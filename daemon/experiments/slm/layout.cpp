#include "daemon/experiments/slm/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/math/special_functions/sinc.hpp>
#include <cmath>
#include <numbers>
#include <numeric>

#include "common/error.hpp"
#include "sim/twin/backend/loops.hpp"

namespace lightbench::daemon::slm {
namespace {

constexpr double most_speckles = 64;
constexpr double fewest_speckles = 24;
constexpr double highest_frequency = 1.0 / 8;
constexpr double fewest_pixels_a_speckle = 1.8;
/// Of the filter, in samples. The grid goes as far beyond the edges, since the filter spreads light there.
constexpr int filter_reach = 5;

/// A low-pass filter that ends at the samples' Nyquist frequency: a sinc under a Hann window.
double filter_at(double samples) {
    const double angle = std::numbers::pi * samples;
    return boost::math::sinc_pi(angle) * std::pow(std::cos(angle / (2 * filter_reach)), 2);
}

/// Row i of the result is the filtered value at row `place(i)` of `values`, and the result is then transposed. `width`
/// is the spacing, in rows of `values`, of the coarser of the two grids.
template <class T, class Place>
Array2<T> resampled_and_transposed(const Array2<T>& values, int rows, int width, Place place) {
    constexpr int parts = std::is_same_v<T, float> ? 1 : 2;
    Array2<T> result({values.columns(), rows});
    std::vector<T> line(values.columns());
    for (int row = 0; row < rows; ++row) {
        const double middle = place(row);
        const int first = static_cast<int>(std::ceil(middle - filter_reach * width));
        std::vector<float> weights;
        for (int at = first; at <= middle + filter_reach * width; ++at)
            weights.push_back(static_cast<float>(filter_at((at - middle) / width)));
        const float sum = std::reduce(weights.begin(), weights.end());
        for (float& weight : weights) weight /= sum;
        const int begin = std::max(first, 0);
        const int end = std::min(first + static_cast<int>(weights.size()), values.rows());
        if (begin >= end) continue;
        twin::loops::combine_rows(reinterpret_cast<const float*>(values.row(begin)), &weights[begin - first],
                                  end - begin, reinterpret_cast<float*>(line.data()), parts * values.columns());
        for (int x = 0; x < values.columns(); ++x) result(x, row) = line[x];
    }
    return result;
}

template <class T>
Array2<T> at_pixels(const CoarseGrid& grid, Array2<T> values, Shape pixels) {
    for (const int count : {pixels.rows, pixels.columns}) {
        const double first = grid.place(0, count, values.rows());
        values = resampled_and_transposed(values, count, 1, [&](int pixel) { return (pixel - first) / grid.step(); });
    }
    return values;
}

}  // namespace

double Layout::reach() const {
    const double on_sensor = 0.5 * std::min(sensor.shape.rows, sensor.shape.columns) * frequency_per_pixel();
    return std::min({most_speckles * speckle(), highest_frequency, on_sensor});
}

int Layout::binning() const {
    return std::max(1, static_cast<int>(speckle() / frequency_per_pixel() / fewest_pixels_a_speckle));
}

void Layout::require_calibratable() const {
    if (highest_frequency < fewest_speckles * speckle()) {
        throw Error(Cause::out_of_range, "the modulator has too few pixels to be calibrated",
                    fmt::format("It needs {} along one side", fewest_speckles / highest_frequency));
    }
    if (const double width = speckle() / frequency_per_pixel(); width < fewest_pixels_a_speckle) {
        throw Error(Cause::out_of_range,
                    fmt::format("a speckle is {:.2f} pixels wide, and {} are needed", width, fewest_pixels_a_speckle),
                    "Use a lens with a longer focus");
    }
    if (reach() < fewest_speckles * speckle()) {
        throw Error(Cause::out_of_range,
                    fmt::format("the camera is {:.0f} speckles wide, and {} are needed",
                                std::floor(2 * reach() / speckle()), 2 * fewest_speckles),
                    "Use a lens with a shorter focus, or more of the sensor");
    }
}

std::array<double, 2> Pose::pixel_of(std::array<double, 2> frequency) const {
    const auto [x, y] = frequency;
    return {centre[0] + (matrix[3] * x - matrix[1] * y) / determinant(),
            centre[1] + (matrix[0] * y - matrix[2] * x) / determinant()};
}

Pose Pose::rescaled(double factor) const {
    Pose pose = *this;
    for (double& place : pose.centre) place = (place + 0.5) / factor - 0.5;
    for (double& entry : pose.matrix) entry *= factor;
    return pose;
}

CoarseGrid::CoarseGrid(const Layout& layout)
    : pixels_(layout.pixels), step_(std::max(1, static_cast<int>(1 / (3 * layout.reach()) + 1e-6))) {
    const auto samples = [&](int pixels) { return (pixels + step_ - 1) / step_ + 2 * filter_reach; };
    shape_ = {samples(pixels_.rows), samples(pixels_.columns)};
}

bool CoarseGrid::covers(int row, int column) const {
    return std::min({row, column, shape_.rows - 1 - row, shape_.columns - 1 - column}) >= filter_reach;
}

Field CoarseGrid::sampled(const Field& values) const {
    const auto along = [&](const Field& lines, int samples) {
        return resampled_and_transposed(lines, samples, step_,
                                        [&](int sample) { return place(sample, lines.rows(), samples); });
    };
    return along(along(values, shape_.rows), shape_.columns);
}

Image CoarseGrid::interpolated(const Image& samples) const { return at_pixels(*this, samples, pixels_); }

Field CoarseGrid::interpolated(const Field& samples) const { return at_pixels(*this, samples, pixels_); }

}  // namespace lightbench::daemon::slm
