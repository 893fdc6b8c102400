#include "calibration/reduction/unmix.hpp"

#include <opencv2/core/hal/hal.hpp>

#include "calibration/reduction/pixels.hpp"
#include "calibration/reduction/simd.hpp"

namespace lightbench::calibration {
namespace {

constexpr int lanes = 16;
constexpr int most_channels = 4;
constexpr double worth_threads = 1 << 20;

/// For each lane, the weights of the pixel itself, of its neighbours across, above and below, and diagonally.
using Stencil = std::array<std::array<float, lanes>, 4>;

template <class T>
LIGHTBENCH_VECTORISED void correct_row(const Array2<T>& frame, const Correction& correction, int y,
                                       float* __restrict row) {
    const T* raw = frame.row(y);
    const float* dark = correction.dark != nullptr ? correction.dark->row(y) : nullptr;
    const float* gain = correction.gain != nullptr ? correction.gain->row(y) : nullptr;
    const float black = correction.black;
    const int columns = frame.columns();
    for (int x = 0; x < columns; ++x) {
        row[x] =
            (static_cast<float>(raw[x]) - (dark != nullptr ? dark[x] : black)) * (gain != nullptr ? gain[x] : 1.0F);
    }
    // Mirrored about the edge pixel, which keeps each colour in its place.
    row[-1] = row[1];
    row[columns] = row[columns - 2];
}

LIGHTBENCH_VECTORISED void mix_pixels(const float* above, const float* row, const float* below, int columns,
                                      const Stencil weights, float* __restrict result) {
    for (int start = 0; start < columns; start += lanes) {
#pragma GCC unroll 1
        for (int lane = 0; lane < lanes; ++lane) {
            const std::ptrdiff_t x = start + lane;
            result[x] = weights[0][lane] * row[x] + weights[1][lane] * (row[x - 1] + row[x + 1]) +
                        weights[2][lane] * (above[x] + below[x]) +
                        weights[3][lane] * (above[x - 1] + above[x + 1] + below[x - 1] + below[x + 1]);
        }
    }
}

LIGHTBENCH_VECTORISED void mix_cells(const float* row, const float* below, int cells, const Stencil& weights,
                                     float* __restrict result) {
    const std::array corner{weights[0][0], 2 * weights[1][0], 2 * weights[2][0], 4 * weights[3][0]};
    for (std::ptrdiff_t x = 0; x < cells; ++x) {
        result[x] = corner[0] * row[2 * x] + corner[1] * row[2 * x + 1] + corner[2] * below[2 * x] +
                    corner[3] * below[2 * x + 1];
    }
}

Stencil stencil_for(const Planes& weights, Mosaic mosaic, int y) {
    Stencil stencil;
    for (int x = 0; x < lanes; ++x) {
        stencil[0][x] = static_cast<float>(weights[plane_at(mosaic, y, x)]);
        stencil[1][x] = static_cast<float>(weights[plane_at(mosaic, y, x + 1)] / 2);
        stencil[2][x] = static_cast<float>(weights[plane_at(mosaic, y + 1, x)] / 2);
        stencil[3][x] = static_cast<float>(weights[plane_at(mosaic, y + 1, x + 1)] / 4);
    }
    return stencil;
}

/// Only a few rows exist at a time, and they stay in the cache: memory is read once and written once.
template <class T>
void unmix_rows(const Array2<T>& frame, const Correction& correction, Mosaic mosaic, const ColourMatrix& matrix,
                Sampling sampling, const cv::Range& rows, float* result) {
    const int channels = static_cast<int>(matrix.size());
    const int columns = unmixed_shape(frame.shape(), sampling).columns;
    const cv::Mat_<float> scratch(3 + channels, (frame.columns() / lanes + 3) * lanes, 0.0F);
    const auto scratch_row = [&](int index) { return const_cast<float*>(scratch[index]) + lanes; };
    const auto corrected = [&](int y) { return scratch_row((y + 3) % 3); };
    const auto load = [&](int y) {
        correct_row(frame, correction, cv::borderInterpolate(y, frame.rows(), cv::BORDER_REFLECT_101), corrected(y));
    };
    std::vector<Stencil> stencils;
    std::array<const int*, most_channels> mixed{};
    for (int channel = 0; channel < channels; ++channel) {
        for (int y = 0; y < 2; ++y) stencils.push_back(stencil_for(matrix[channel], mosaic, y));
        mixed.at(channel) = reinterpret_cast<const int*>(scratch_row(3 + channel));
    }
    if (sampling == Sampling::pixels) {
        load(rows.start - 1);
        load(rows.start);
    }
    for (int y = rows.start; y < rows.end; ++y) {
        if (sampling == Sampling::cells) load(2 * y);
        load(sampling == Sampling::cells ? 2 * y + 1 : y + 1);
        for (int channel = 0; channel < channels; ++channel) {
            float* target = scratch_row(3 + channel);
            if (sampling == Sampling::cells) {
                mix_cells(corrected(2 * y), corrected(2 * y + 1), columns, stencils[2 * channel], target);
            } else {
                mix_pixels(corrected(y - 1), corrected(y), corrected(y + 1), columns, stencils[2 * channel + y % 2],
                           target);
            }
        }
        float* target = result + static_cast<std::size_t>(y) * columns * channels;
        if (channels == 1) {
            std::copy_n(scratch_row(3), columns, target);
        } else {
            cv::hal::merge32s(mixed.data(), reinterpret_cast<int*>(target), columns, channels);
        }
    }
}

template <class T>
void unmix_frame(const Array2<T>& frame, const Correction& correction, Mosaic mosaic, const ColourMatrix& matrix,
                 Sampling sampling, std::span<float> result) {
    if (frame.rows() < 2 || frame.columns() < 2) {
        throw Error(Cause::bad_input, "the frame is smaller than one 2 x 2 cell", "Give a whole raw frame");
    }
    const Shape shape = unmixed_shape(frame.shape(), sampling);
    const auto fits = [&](const Image* image) { return image == nullptr || image->shape() == frame.shape(); };
    if (!fits(correction.dark) || !fits(correction.gain) || result.size() != shape.size() * matrix.size()) {
        throw Error(Cause::internal, "a frame was unmixed with arrays of another size");
    }
    cv::parallel_for_(
        cv::Range(0, shape.rows),
        [&](const cv::Range& rows) { unmix_rows(frame, correction, mosaic, matrix, sampling, rows, result.data()); },
        std::ceil(static_cast<double>(frame.size()) / worth_threads));
}

}  // namespace

Shape unmixed_shape(Shape frame, Sampling sampling) {
    return sampling == Sampling::pixels ? frame : Shape{frame.rows / 2, frame.columns / 2};
}

void unmix(const RawImage& frame, const Correction& correction, Mosaic mosaic, const ColourMatrix& matrix,
           Sampling sampling, std::span<float> result) {
    unmix_frame(frame, correction, mosaic, matrix, sampling, result);
}

void unmix(const Image& frame, const Correction& correction, Mosaic mosaic, const ColourMatrix& matrix,
           Sampling sampling, std::span<float> result) {
    unmix_frame(frame, correction, mosaic, matrix, sampling, result);
}

std::vector<Image> channels_of(const Image& frame, Mosaic mosaic, const ColourMatrix& matrix) {
    if (mosaic == Mosaic::mono) return {frame};
    std::vector<Image> channels;
    for (const Planes& weights : matrix) {
        unmix(frame, {}, mosaic, {weights}, Sampling::pixels, channels.emplace_back(frame.shape()).values());
    }
    return channels;
}

}  // namespace lightbench::calibration
