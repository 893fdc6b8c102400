#include "sim/twin/backend/loops.hpp"

#include <cstring>

#ifdef __x86_64__
#define WIDEST_VECTORS __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define WIDEST_VECTORS
#endif

namespace lightbench::twin::loops {
namespace {

/// Eight floats, or four complex values. Clang does not let a function that is cloned for AVX pass one by value, so
/// the clones call helpers that take pointers.
using Pack = float __attribute__((vector_size(32)));
constexpr int pack = 4;

[[gnu::always_inline]] inline Pack load(const void* from) {
    Pack values;
    std::memcpy(&values, from, sizeof values);
    return values;
}

[[gnu::always_inline]] inline void store(void* to, Pack values) { std::memcpy(to, &values, sizeof values); }

[[gnu::always_inline]] inline Pack times_j(Pack a) {
    return __builtin_shufflevector(a, a, 1, 0, 3, 2, 5, 4, 7, 6) * Pack{-1, 1, -1, 1, -1, 1, -1, 1};
}

[[gnu::always_inline]] inline Pack times(Pack a, Pack b) {
    return a * __builtin_shufflevector(b, b, 0, 0, 2, 2, 4, 4, 6, 6) +
           times_j(a) * __builtin_shufflevector(b, b, 1, 1, 3, 3, 5, 5, 7, 7);
}

template <bool Adds>
[[gnu::always_inline]] inline void multiply_pack(const Complex* a, const Complex* b, Complex* to) {
    const Pack product = times(load(a), load(b));
    store(to, Adds ? load(to) + product : product);
}

[[gnu::always_inline]] inline void multiply_reversed_pack(const Complex* a, const Complex* b_last, Complex* to) {
    const Pack b = load(b_last - (pack - 1));
    store(to, times(load(a), __builtin_shufflevector(b, b, 6, 7, 4, 5, 2, 3, 0, 1)));
}

[[gnu::always_inline]] inline void scale_pack(const Complex* from, Complex scale, Complex* to) {
    const Pack values = load(from);
    store(to, values * scale.real() + times_j(values) * scale.imag());
}

constexpr int tiles_ahead = 4;

/// Whether a tile's even columns come from four rising bins, and its odd ones from four falling bins.
[[gnu::always_inline]] inline bool are_two_runs(const int* bins) {
    return bins[6] == bins[0] + 3 && bins[7] == bins[1] - 3;
}

[[gnu::always_inline]] inline void advance_pack(Complex* spectrum, const Complex* factor, const Complex* next,
                                                Complex* values) {
    const Pack sum = times(load(spectrum), load(factor)) + load(values);
    store(spectrum, sum);
    store(values, times(sum, load(next)));
}

/// Four by four.
template <bool Adds>
[[gnu::always_inline]] inline void transpose(const Complex* from, int from_stride, Complex* to, int to_stride) {
    const auto evens = [](Pack a, Pack b) __attribute__((always_inline)) {
        return __builtin_shufflevector(a, b, 0, 1, 8, 9, 4, 5, 12, 13);
    };
    const auto odds = [](Pack a, Pack b) __attribute__((always_inline)) {
        return __builtin_shufflevector(a, b, 2, 3, 10, 11, 6, 7, 14, 15);
    };
    const Pack rows[] = {load(from), load(from + from_stride), load(from + 2 * from_stride),
                         load(from + 3 * from_stride)};
    const Pack top[] = {evens(rows[0], rows[1]), odds(rows[0], rows[1])};
    const Pack bottom[] = {evens(rows[2], rows[3]), odds(rows[2], rows[3])};
    for (int i = 0; i < 2; ++i) {
        const Pack low = __builtin_shufflevector(top[i], bottom[i], 0, 1, 2, 3, 8, 9, 10, 11);
        const Pack high = __builtin_shufflevector(top[i], bottom[i], 4, 5, 6, 7, 12, 13, 14, 15);
        store(to + i * to_stride, Adds ? load(to + i * to_stride) + low : low);
        store(to + (i + 2) * to_stride, Adds ? load(to + (i + 2) * to_stride) + high : high);
    }
}

/// Sums in registers, four packs of columns at a time.
template <class T>
[[gnu::always_inline]] inline void combine(const T* rows, std::size_t stride, const T* weights, int count, T* result,
                                           int columns) {
    constexpr int per_pack = sizeof(Pack) / sizeof(T);
    constexpr bool is_complex = std::is_same_v<T, Complex>;
    int x = 0;
    for (; x + 4 * per_pack <= columns; x += 4 * per_pack) {
        Pack by_real[4] = {};
        Pack by_imaginary[4] = {};
        for (int row = 0; row < count; ++row) {
            for (int part = 0; part < 4; ++part) {
                const Pack values = load(rows + row * stride + x + part * per_pack);
                by_real[part] += values * std::real(weights[row]);
                if constexpr (is_complex) by_imaginary[part] += values * weights[row].imag();
            }
        }
        for (int part = 0; part < 4; ++part) {
            store(result + x + part * per_pack,
                  is_complex ? by_real[part] + times_j(by_imaginary[part]) : by_real[part]);
        }
    }
    for (; x < columns; ++x) {
        T sum{};
        for (int row = 0; row < count; ++row) sum += weights[row] * rows[row * stride + x];
        result[x] = sum;
    }
}

template <int Media>
[[gnu::always_inline]] inline void tabulate_media(const TransferLaw law, int kx, Complex* result, int count) {
    auto* parts = reinterpret_cast<float*>(result);
    for (int ky = 0; ky < count; ++ky) {
        const auto value = law.at<Media>(ky, kx);
        parts[2 * ky] = value.real;
        parts[2 * ky + 1] = value.imaginary;
    }
}

}  // namespace

WIDEST_VECTORS void multiply(const Complex* a, const Complex* b, Complex* product, int count) {
    int i = 0;
    for (; i + pack <= count; i += pack) multiply_pack<false>(a + i, b + i, product + i);
    for (; i < count; ++i) product[i] = a[i] * b[i];
}

WIDEST_VECTORS void multiply_reversed(const Complex* a, const Complex* b_last, Complex* product, int count) {
    int i = 0;
    for (; i + pack <= count; i += pack) multiply_reversed_pack(a + i, b_last - i, product + i);
    for (; i < count; ++i) product[i] = a[i] * b_last[-i];
}

WIDEST_VECTORS void add_product(const Complex* a, const Complex* b, Complex* sum, int count) {
    int i = 0;
    for (; i + pack <= count; i += pack) multiply_pack<true>(a + i, b + i, sum + i);
    for (; i < count; ++i) sum[i] += a[i] * b[i];
}

WIDEST_VECTORS void squared_magnitude(const Complex* field, float* result, int count) {
    for (int i = 0; i < count; ++i) result[i] = field[i].real() * field[i].real() + field[i].imag() * field[i].imag();
}

WIDEST_VECTORS void weighted_conjugate(const float* weights, const Complex* field, Complex* result, int count) {
    for (int i = 0; i < count; ++i) result[i] = {weights[i] * field[i].real(), -weights[i] * field[i].imag()};
}

WIDEST_VECTORS void phasors(const float* values, float scale, Complex* result, int count) {
    auto* parts = reinterpret_cast<float*>(result);
    for (int i = 0; i < count; ++i) {
        const float phase = scale * values[i];
        parts[2 * i] = sinf(static_cast<float>(M_PI_2) - phase);
        parts[2 * i + 1] = sinf(phase);
    }
}

WIDEST_VECTORS void tabulate(const TransferLaw& law, int kx, Complex* result, int count) {
    if (law.space.media == 1) return tabulate_media<1>(law, kx, result, count);
    if (law.space.media == 2) return tabulate_media<2>(law, kx, result, count);
    tabulate_media<Space::most_media>(law, kx, result, count);
}

WIDEST_VECTORS void advance(Complex* spectrum, const Complex* factor, const Complex* next, Complex* values, int count) {
    for (int i = 0; i < count; i += pack) advance_pack(spectrum + i, factor + i, next + i, values + i);
}

WIDEST_VECTORS void keep_below(const float* surface, float slice, const Complex* partial, Complex* values, int count) {
    const auto* __restrict weights = reinterpret_cast<const float*>(partial);
    auto* __restrict parts = reinterpret_cast<float*>(values);
    for (int i = 0; i < count; ++i) {
        const auto is_surface = static_cast<float>(surface[i] == slice);
        const float real = is_surface * weights[2 * i] + static_cast<float>(surface[i] > slice);
        const float imaginary = is_surface * weights[2 * i + 1];
        const float first = parts[2 * i];
        parts[2 * i] = first * real - parts[2 * i + 1] * imaginary;
        parts[2 * i + 1] = first * imaginary + parts[2 * i + 1] * real;
    }
}

WIDEST_VECTORS void filter(const float* values, int stride, const float* weights, int taps, float* result, int count) {
    combine(values, stride, weights, taps, result, count);
}

WIDEST_VECTORS void combine_rows(const Complex* rows, const Complex* weights, int count, Complex* result, int columns) {
    combine(rows, columns, weights, count, result, columns);
}

WIDEST_VECTORS void combine_rows(const float* rows, const float* weights, int count, float* result, int columns) {
    combine(rows, columns, weights, count, result, columns);
}

WIDEST_VECTORS void transpose_strip(const Complex* rows, int row_stride, int count, Complex* to, int to_stride) {
    int x = 0;
    for (; x + pack <= count; x += pack, to += pack * to_stride) {
        for (int row = 0; row < pack; ++row) prefetch(to + (tiles_ahead * pack + row) * to_stride + tile - 1, 1);
        for (int y = 0; y < tile; y += pack) transpose<false>(rows + y * row_stride + x, row_stride, to + y, to_stride);
    }
    for (; x < count; ++x, to += to_stride) {
        for (int y = 0; y < tile; ++y) to[y] = rows[y * row_stride + x];
    }
}

WIDEST_VECTORS void rows_to_tiles(const Complex* rows, int row_stride, const int* bins, int tiles, Complex* to,
                                  std::size_t tile_stride) {
    for (int index = 0; index < tiles; ++index, to += tile_stride, bins += tile) {
        prefetch(to + tiles_ahead * tile_stride, tile * tile);
        if (!are_two_runs(bins)) {
            for (int i = 0; i < tile * tile; ++i) to[i] = rows[i % tile * row_stride + bins[i / tile]];
            continue;
        }
        for (int row = 0; row < tile; row += pack) {
            const Complex* from = rows + row * row_stride;
            transpose<false>(from + bins[0], row_stride, to + row, 2 * tile);
            transpose<false>(from + bins[tile - 1], row_stride, to + (tile - 1) * tile + row, -2 * tile);
        }
    }
}

WIDEST_VECTORS void add_tiles_to_rows(const Complex* from, std::size_t tile_stride, const int* bins, int tiles,
                                      Complex* rows, int row_stride) {
    for (int index = 0; index < tiles; ++index, from += tile_stride, bins += tile) {
        prefetch(from + tiles_ahead * tile_stride, tile * tile);
        if (!are_two_runs(bins)) {
            for (int i = 0; i < tile * tile; ++i) rows[i % tile * row_stride + bins[i / tile]] += from[i];
            continue;
        }
        for (int row = 0; row < tile; row += pack) {
            Complex* to = rows + row * row_stride;
            transpose<true>(from + row, 2 * tile, to + bins[0], row_stride);
            transpose<true>(from + (tile - 1) * tile + row, -2 * tile, to + bins[tile - 1], row_stride);
        }
    }
}

WIDEST_VECTORS void tiles_to_column(const Complex* from, int tiles, Complex scale, Complex* column) {
    for (int index = 0; index < tiles; ++index, from += tile * tile, column += tile) {
        for (int i = 0; i < tile; i += pack) scale_pack(from + i, scale, column + i);
    }
}

WIDEST_VECTORS void column_to_tiles(const Complex* column, int tiles, Complex* to) {
    for (int index = 0; index < tiles; ++index, to += tile * tile, column += tile) {
        std::memcpy(to, column, tile * sizeof(Complex));
    }
}

}  // namespace lightbench::twin::loops
