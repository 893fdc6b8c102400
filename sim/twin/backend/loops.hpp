#pragma once

#include "sim/twin/backend/backend.hpp"

/// The CPU's inner loops, each compiled for the widest vectors that the machine has.
namespace lightbench::twin::loops {

/// Rows and columns change places in square tiles of this side: a cache line of complex values.
constexpr int tile = 8;

/// Starts bringing values into the cache. They need not exist.
[[gnu::always_inline]] inline void prefetch(const Complex* values, int count) {
    for (int i = 0; i < count; i += tile) __builtin_prefetch(values + i, 0, 2);
}

void multiply(const Complex* a, const Complex* b, Complex* product, int count);
/// As `multiply`, with `b` read downwards from `b_last`.
void multiply_reversed(const Complex* a, const Complex* b_last, Complex* product, int count);
void add_product(const Complex* a, const Complex* b, Complex* sum, int count);
void squared_magnitude(const Complex* field, float* result, int count);
void weighted_conjugate(const float* weights, const Complex* field, Complex* result, int count);
/// exp(j `scale` value).
void phasors(const float* values, float scale, Complex* result, int count);
void tabulate(const TransferLaw& law, int kx, Complex* result, int count);

/// Takes `spectrum` to itself times `factor` plus `values`, and `values` to that times `next`. `count` is a multiple
/// of `tile`.
void advance(Complex* spectrum, const Complex* factor, const Complex* next, Complex* values, int count);
/// Keeps the values where `surface` is above `slice`, multiplies them by `partial` where it is equal, and clears the
/// rest.
void keep_below(const float* surface, float slice, const Complex* partial, Complex* values, int count);
/// Each result is the weighted sum of `taps` values that lie `stride` apart, starting at its own index.
void filter(const float* values, int stride, const float* weights, int taps, float* result, int count);

/// The weighted sum of `count` consecutive rows, each `columns` long.
void combine_rows(const Complex* rows, const Complex* weights, int count, Complex* result, int columns);
void combine_rows(const float* rows, const float* weights, int count, float* result, int columns);

/// Makes columns of the rows. Each array's rows lie its stride apart.
void transpose(const Complex* from, int from_stride, int rows, int columns, Complex* to, int to_stride);
void transpose(const float* from, int from_stride, int rows, int columns, float* to, int to_stride);
/// Copies the columns `bins` of `tile` rows into tiles, where each column is contiguous. Tiles are `tile_stride` apart.
void rows_to_tiles(const Complex* rows, int row_stride, const int* bins, int tiles, Complex* to,
                   std::size_t tile_stride);
/// The reverse, adding to the rows.
void add_tiles_to_rows(const Complex* from, std::size_t tile_stride, const int* bins, int tiles, Complex* rows,
                       int row_stride);
/// Joins one column's pieces from consecutive tiles, and scales it.
void tiles_to_column(const Complex* from, int tiles, Complex scale, Complex* column);
void column_to_tiles(const Complex* column, int tiles, Complex* to);

}  // namespace lightbench::twin::loops
