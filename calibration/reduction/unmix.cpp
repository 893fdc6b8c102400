#include "calibration/reduction/unmix.hpp"

#include <algorithm>
#include <cstring>

#include "calibration/reduction/pixels.hpp"
#include "calibration/reduction/simd.hpp"

namespace lightbench::calibration {
namespace {

constexpr int lanes = 8;
constexpr double worth_threads = 1 << 20;

using Floats = float __attribute__((vector_size(lanes * sizeof(float))));
/// A pixel, its neighbours across, those above and below, and the diagonal ones; or their weights in one channel.
struct Terms {
    Floats own, across, upright, diagonal;
};

// Through memcpy, since a row may start anywhere, and a cast would promise the vector's own alignment.
[[gnu::always_inline]] inline Floats load(const float* values) {
    Floats loaded;
    std::memcpy(&loaded, values, sizeof(loaded));
    return loaded;
}
[[gnu::always_inline]] inline void store(Floats values, float* target) { std::memcpy(target, &values, sizeof(values)); }

[[gnu::always_inline]] inline Floats mix(const Terms& terms, const Terms& weights) {
    return terms.own * weights.own + terms.across * weights.across + terms.upright * weights.upright +
           terms.diagonal * weights.diagonal;
}

[[gnu::always_inline]] inline void store_interleaved(Floats first, Floats second, Floats third, float* target) {
    const Floats a = __builtin_shufflevector(first, first, 0, 3, 6, 1, 4, 7, 2, 5);
    const Floats b = __builtin_shufflevector(second, second, 5, 0, 3, 6, 1, 4, 7, 2);
    const Floats c = __builtin_shufflevector(third, third, 2, 5, 0, 3, 6, 1, 4, 7);
    const auto weave = [](Floats p, Floats q, Floats r) __attribute__((always_inline)) {
        return __builtin_shufflevector(__builtin_shufflevector(p, q, 0, 9, 2, 3, 12, 5, 6, 15), r, 0, 1, 10, 3, 4, 13,
                                       6, 7);
    };
    store(weave(a, b, c), target);
    store(weave(c, a, b), target + lanes);
    store(weave(b, c, a), target + 2 * lanes);
}

/// One row of the frame, corrected as it is read.
template <class T>
struct Source {
    const T* raw;
    const float* dark;
    const float* gain;

    [[gnu::always_inline]] float at(int x) const { return (static_cast<float>(raw[x]) - dark[x]) * gain[x]; }

    [[gnu::always_inline]] Floats from(int x) const {
        Floats counts;
        if constexpr (std::is_same_v<T, float>) {
            counts = load(raw + x);
        } else {
            using Wide = int __attribute__((vector_size(sizeof(Floats))));
            const T* p = raw + x;
            counts = __builtin_convertvector(Wide{p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7]}, Floats);
        }
        return (counts - load(dark + x)) * load(gain + x);
    }

    /// Also the pixel beyond each end, mirrored about the edge, which keeps each colour in its place.
    void copy_rest(int x, int columns, float* row) const {
        for (; x < columns; ++x) row[x] = at(x);
        row[-1] = row[1];
        row[columns] = row[columns - 2];
    }
};

/// Writes a row of the result. `terms_at(x, whole)` gives the terms from x on; `whole` says that every lane is inside
/// the row.
template <class TermsAt>
[[gnu::always_inline]] inline void mix_row(int columns, std::span<const Terms> weights, float* result,
                                           TermsAt terms_at) {
    int x = 0;
    if (weights.size() == 3) {
        const std::array local{weights[0], weights[1], weights[2]};
        for (; x + lanes <= columns; x += lanes, result += 3 * lanes) {
            const Terms terms = terms_at(x, true);
            store_interleaved(mix(terms, local[0]), mix(terms, local[1]), mix(terms, local[2]), result);
        }
    }
    for (; x < columns; x += lanes, result += weights.size() * lanes) {
        const int count = std::min(lanes, columns - x);
        const Terms terms = terms_at(x, count == lanes);
        for (std::size_t channel = 0; channel < weights.size(); ++channel) {
            const Floats mixed = mix(terms, weights[channel]);
            for (int lane = 0; lane < count; ++lane) result[lane * weights.size() + channel] = mixed[lane];
        }
    }
}

/// Mixes the middle of the first three `rows`. It fills the fourth from `next` meanwhile, so that reading from memory
/// overlaps writing to it.
template <class T>
[[gnu::always_inline]] inline void mix_pixels(const std::array<float*, 4> rows, const Source<T> next, int columns,
                                              std::span<const Terms> weights, float* result) {
    mix_row(columns, weights, result, [&](int x, bool whole) __attribute__((always_inline)) {
        if (whole) store(next.from(x), rows[3] + x);
        const float* above = rows[0] + x;
        const float* row = rows[1] + x;
        const float* below = rows[2] + x;
        return Terms{load(row), load(row - 1) + load(row + 1), load(above) + load(below),
                     load(above - 1) + load(above + 1) + load(below - 1) + load(below + 1)};
    });
    next.copy_rest(columns / lanes * lanes, columns, rows[3]);
}

template <class T>
[[gnu::always_inline]] inline void mix_cells(const Source<T> upper, const Source<T> lower, int cells,
                                             std::span<const Terms> weights, float* result) {
    mix_row(cells, weights, result, [&](int x, bool whole) __attribute__((always_inline)) {
        Terms ends{};
        if (whole) {
            ends = {upper.from(2 * x), upper.from(2 * x + lanes), lower.from(2 * x), lower.from(2 * x + lanes)};
        } else {
            for (int index = 0; index < 2 * (cells - x); ++index) {
                (index < lanes ? ends.own : ends.across)[index % lanes] = upper.at(2 * x + index);
                (index < lanes ? ends.upright : ends.diagonal)[index % lanes] = lower.at(2 * x + index);
            }
        }
        const auto& [a, b, c, d] = ends;
        return Terms{__builtin_shufflevector(a, b, 0, 2, 4, 6, 8, 10, 12, 14),
                     __builtin_shufflevector(a, b, 1, 3, 5, 7, 9, 11, 13, 15),
                     __builtin_shufflevector(c, d, 0, 2, 4, 6, 8, 10, 12, 14),
                     __builtin_shufflevector(c, d, 1, 3, 5, 7, 9, 11, 13, 15)};
    });
}

/// For a row of the frame's pixels, or for any row of cells.
std::vector<Terms> weights_for(const ColourMatrix& matrix, Mosaic mosaic, Sampling sampling, int y) {
    const float half = sampling == Sampling::pixels ? 0.5 : 1;
    std::vector<Terms> weights(matrix.size());
    for (std::size_t channel = 0; channel < matrix.size(); ++channel) {
        for (int lane = 0; lane < lanes; ++lane) {
            const int x = sampling == Sampling::pixels ? lane : 0;
            const auto weight = [&](int down, int right) {
                return static_cast<float>(matrix[channel][plane_at(mosaic, y + down, x + right)]);
            };
            weights[channel].own[lane] = weight(0, 0);
            weights[channel].across[lane] = weight(0, 1) * half;
            weights[channel].upright[lane] = weight(1, 0) * half;
            weights[channel].diagonal[lane] = weight(1, 1) * half * half;
        }
    }
    return weights;
}

/// Only a few rows exist at a time, and they stay in the cache: memory is read once and written once.
template <class T>
[[gnu::always_inline]] inline void unmix_any_rows(const Array2<T>& frame, const Correction& correction, Mosaic mosaic,
                                                  const ColourMatrix& matrix, Sampling sampling, const cv::Range& range,
                                                  float* result) {
    const int columns = unmixed_shape(frame.shape(), sampling).columns;
    const std::vector<float> black(frame.columns(), correction.black);
    const std::vector<float> ones(frame.columns(), 1);
    const auto source = [&](int y) {
        y = cv::borderInterpolate(y, frame.rows(), cv::BORDER_REFLECT_101);
        return Source<T>{frame.row(y), correction.dark != nullptr ? correction.dark->row(y) : black.data(),
                         correction.gain != nullptr ? correction.gain->row(y) : ones.data()};
    };
    const auto target = [&](int y) { return result + matrix.size() * y * columns; };
    const std::array weights{weights_for(matrix, mosaic, sampling, 0), weights_for(matrix, mosaic, sampling, 1)};
    if (sampling == Sampling::cells) {
        for (int y = range.start; y < range.end; ++y)
            mix_cells(source(2 * y), source(2 * y + 1), columns, weights[0], target(y));
        return;
    }
    cv::Mat_<float> scratch(4, (columns / lanes + 3) * lanes, 0.0F);
    std::array rows{scratch[0] + lanes, scratch[1] + lanes, scratch[2] + lanes, scratch[3] + lanes};
    for (int index = 0; index < 3; ++index) source(range.start - 1 + index).copy_rest(0, columns, rows[index]);
    for (int y = range.start; y < range.end; ++y) {
        mix_pixels(rows, source(y + 2), columns, weights[y % 2], target(y));
        std::ranges::rotate(rows, rows.begin() + 1);
    }
}

}  // namespace

LIGHTBENCH_VECTORISED void unmix_rows(const RawImage& frame, const Correction& correction, Mosaic mosaic,
                                      const ColourMatrix& matrix, Sampling sampling, const cv::Range& range,
                                      float* result) {
    unmix_any_rows(frame, correction, mosaic, matrix, sampling, range, result);
}

LIGHTBENCH_VECTORISED void unmix_rows(const Image& frame, const Correction& correction, Mosaic mosaic,
                                      const ColourMatrix& matrix, Sampling sampling, const cv::Range& range,
                                      float* result) {
    unmix_any_rows(frame, correction, mosaic, matrix, sampling, range, result);
}

namespace {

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
