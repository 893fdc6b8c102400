#include "sim/twin/backend/loops.hpp"

#include "sim/twin/backend/packs.hpp"

namespace lightbench::twin::loops {
namespace {

constexpr int pack = lanes<Complex>;
static_assert(pack == tile);

template <bool Adds>
[[gnu::always_inline]] inline void multiply_pack(const Complex* a, const Complex* b, Complex* to) {
    const Pack product = times(load(a), load(b));
    store(to, Adds ? load(to) + product : product);
}

[[gnu::always_inline]] inline void multiply_reversed_pack(const Complex* a, const Complex* b_last, Complex* to) {
    const Pack b = load(b_last - (pack - 1));
    store(to, times(load(a), shuffled(b, b, [](int i) { return i ^ (lanes<float> - 2); })));
}

[[gnu::always_inline]] inline void scale_pack(const Complex* from, Complex scale, Complex* to) {
    store(to, times(load(from), scale));
}

constexpr int tiles_ahead = 4;

[[gnu::always_inline]] inline void advance_pack(Complex* spectrum, const Complex* factor, const Complex* next,
                                                Complex* values) {
    const Pack sum = times(load(spectrum), load(factor)) + load(values);
    store(spectrum, sum);
    store(values, times(sum, load(next)));
}

template <bool Adds, class T>
[[gnu::always_inline]] inline void transpose_square(const T* from, std::size_t from_stride, T* to,
                                                    std::size_t to_stride) {
    Square<T> rows;
#pragma GCC unroll 16
    for (int row = 0; row < lanes<T>; ++row) rows[row] = load(from + row * from_stride);
    transpose<T>(rows);
#pragma GCC unroll 16
    for (int row = 0; row < lanes<T>; ++row, to += to_stride) store(to, Adds ? load(to) + rows[row] : rows[row]);
}

/// The last square of a row or a column overlaps the one before.
template <class T>
[[gnu::always_inline]] inline void transpose_any(const T* from, std::size_t from_stride, int rows, int columns, T* to,
                                                 std::size_t to_stride) {
    constexpr int side = lanes<T>;
    if (std::min(rows, columns) < side) {
        for (int x = 0; x < columns; ++x) {
            for (int y = 0; y < rows; ++y) to[x * to_stride + y] = from[y * from_stride + x];
        }
        return;
    }
    for (int left = 0; left < columns; left += side) {
        for (int top = 0; top < rows; top += side) {
            const int x = std::min(left, columns - side);
            const int y = std::min(top, rows - side);
            transpose_square<false>(from + y * from_stride + x, from_stride, to + x * to_stride + y, to_stride);
        }
    }
}

/// Sums so many packs of columns in registers.
template <int Packs, class T>
[[gnu::always_inline]] inline void combine_packs(const T* rows, std::size_t stride, const T* weights, int count,
                                                 T* result) {
    constexpr bool is_complex = std::is_same_v<T, Complex>;
    Pack by_real[Packs] = {};
    Pack by_imaginary[Packs] = {};
    for (int row = 0; row < count; ++row) {
        for (int part = 0; part < Packs; ++part) {
            const Pack values = load(rows + row * stride + part * lanes<T>);
            by_real[part] += values * std::real(weights[row]);
            if constexpr (is_complex) by_imaginary[part] += values * weights[row].imag();
        }
    }
    for (int part = 0; part < Packs; ++part)
        store(result + part * lanes<T>, is_complex ? by_real[part] + times_j(by_imaginary[part]) : by_real[part]);
}

/// The last packs overlap those before.
template <class T>
[[gnu::always_inline]] inline void combine(const T* rows, std::size_t stride, const T* weights, int count, T* result,
                                           int columns) {
    constexpr int widest = 4 * lanes<T>;
    if (columns >= widest) {
        for (int next = 0; next < columns; next += widest) {
            const int x = std::min(next, columns - widest);
            combine_packs<4>(rows + x, stride, weights, count, result + x);
        }
        return;
    }
    int x = 0;
    for (; x + lanes<T> <= columns; x += lanes<T>) combine_packs<1>(rows + x, stride, weights, count, result + x);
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

WIDEST_VECTORS void transpose(const Complex* from, int from_stride, int rows, int columns, Complex* to, int to_stride) {
    transpose_any(from, from_stride, rows, columns, to, to_stride);
}

WIDEST_VECTORS void transpose(const float* from, int from_stride, int rows, int columns, float* to, int to_stride) {
    transpose_any(from, from_stride, rows, columns, to, to_stride);
}

WIDEST_VECTORS void rows_to_tiles(const Complex* rows, int row_stride, const int* bins, int tiles, Complex* to,
                                  std::size_t tile_stride) {
    for (int index = 0; index < tiles; ++index, to += tile_stride, bins += tile) {
        prefetch(to + tiles_ahead * tile_stride, tile * tile);
        if (bins[tile - 1] == bins[0] + tile - 1) {
            transpose_square<false>(rows + bins[0], row_stride, to, tile);
        } else {
            for (int i = 0; i < tile * tile; ++i) to[i] = rows[i % tile * row_stride + bins[i / tile]];
        }
    }
}

WIDEST_VECTORS void add_tiles_to_rows(const Complex* from, std::size_t tile_stride, const int* bins, int tiles,
                                      Complex* rows, int row_stride) {
    for (int index = 0; index < tiles; ++index, from += tile_stride, bins += tile) {
        prefetch(from + tiles_ahead * tile_stride, tile * tile);
        if (bins[tile - 1] == bins[0] + tile - 1) {
            transpose_square<true>(from, tile, rows + bins[0], row_stride);
        } else {
            for (int i = 0; i < tile * tile; ++i) rows[i % tile * row_stride + bins[i / tile]] += from[i];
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
