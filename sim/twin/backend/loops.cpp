#include "sim/twin/backend/loops.hpp"

#include <cstring>

#ifdef __x86_64__
#define WIDEST_VECTORS __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define WIDEST_VECTORS
#endif

namespace lightbench::twin::loops {
namespace {

/// Eight floats, or four complex values.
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

/// Sums in registers, four packs of columns at a time.
template <class T>
[[gnu::always_inline]] inline void combine(const T* rows, const T* weights, int count, T* result, int columns) {
    constexpr int per_pack = sizeof(Pack) / sizeof(T);
    constexpr bool is_complex = std::is_same_v<T, Complex>;
    int x = 0;
    for (; x + 4 * per_pack <= columns; x += 4 * per_pack) {
        Pack by_real[4] = {};
        Pack by_imaginary[4] = {};
        for (int row = 0; row < count; ++row) {
            for (int part = 0; part < 4; ++part) {
                const Pack values = load(rows + static_cast<std::size_t>(row) * columns + x + part * per_pack);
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
        for (int row = 0; row < count; ++row) sum += weights[row] * rows[static_cast<std::size_t>(row) * columns + x];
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
    for (; i + pack <= count; i += pack) store(product + i, times(load(a + i), load(b + i)));
    for (; i < count; ++i) product[i] = a[i] * b[i];
}

WIDEST_VECTORS void multiply_reversed(const Complex* a, const Complex* b_last, Complex* product, int count) {
    int i = 0;
    for (; i + pack <= count; i += pack) {
        const Pack b = load(b_last - i - (pack - 1));
        store(product + i, times(load(a + i), __builtin_shufflevector(b, b, 6, 7, 4, 5, 2, 3, 0, 1)));
    }
    for (; i < count; ++i) product[i] = a[i] * b_last[-i];
}

WIDEST_VECTORS void add_product(const Complex* a, const Complex* b, Complex* sum, int count) {
    int i = 0;
    for (; i + pack <= count; i += pack) store(sum + i, load(sum + i) + times(load(a + i), load(b + i)));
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
    tabulate_media<Space::most_media>(law, kx, result, count);
}

WIDEST_VECTORS void combine_rows(const Complex* rows, const Complex* weights, int count, Complex* result, int columns) {
    combine(rows, weights, count, result, columns);
}

WIDEST_VECTORS void combine_rows(const float* rows, const float* weights, int count, float* result, int columns) {
    combine(rows, weights, count, result, columns);
}

WIDEST_VECTORS void rows_to_tiles(const Complex* __restrict rows, int row_stride, const int* bins, int tiles,
                                  Complex* __restrict to, std::size_t tile_stride) {
    for (int index = 0; index < tiles; ++index, to += tile_stride) {
        for (int column = 0; column < tile; ++column) {
            const Complex* from = rows + *bins++;
            __builtin_prefetch(to + 2 * tile_stride + column * tile, 1);
            for (int row = 0; row < tile; ++row) {
                std::memcpy(to + column * tile + row, from + row * row_stride, sizeof(Complex));
            }
        }
    }
}

WIDEST_VECTORS void add_tiles_to_rows(const Complex* __restrict from, std::size_t tile_stride, const int* bins,
                                      int tiles, Complex* __restrict rows, int row_stride) {
    using Pair = float __attribute__((vector_size(8), may_alias, aligned(4)));
    for (int index = 0; index < tiles; ++index, from += tile_stride) {
        for (int column = 0; column < tile; ++column) {
            Complex* to = rows + *bins++;
            __builtin_prefetch(from + 2 * tile_stride + column * tile);
            for (int row = 0; row < tile; ++row) {
                *reinterpret_cast<Pair*>(to + row * row_stride) +=
                    *reinterpret_cast<const Pair*>(from + column * tile + row);
            }
        }
    }
}

WIDEST_VECTORS void tiles_to_column(const Complex* from, int tiles, Complex scale, Complex* column) {
    for (int index = 0; index < tiles; ++index, from += tile * tile, column += tile) {
        for (int i = 0; i < tile; i += pack) {
            const Pack values = load(from + i);
            store(column + i, values * scale.real() + times_j(values) * scale.imag());
        }
    }
}

WIDEST_VECTORS void column_to_tiles(const Complex* column, int tiles, Complex* to) {
    for (int index = 0; index < tiles; ++index, to += tile * tile, column += tile) {
        for (int i = 0; i < tile; i += pack) store(to + i, load(column + i));
    }
}

}  // namespace lightbench::twin::loops
