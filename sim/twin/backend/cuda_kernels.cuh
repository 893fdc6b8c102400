#pragma once

#include <cuComplex.h>

#include "sim/twin/backend/backend.hpp"

namespace lightbench::twin::kernels {

/// A `Buffer` as a kernel sees it.
template <class T>
struct DeviceArray {
    T* values;
    int rows;
    int columns;

    __device__ T& operator()(int y, int x) const { return values[static_cast<std::size_t>(y) * columns + x]; }
};

struct AxisView {
    const float2* weights;
    int half_band;
    int in_period;
    int out_period;
    int in_middle;  ///< The bin of zero frequency.
    int out_middle;
};

constexpr int block_width = 128;

/// Sets each element of `result` to `element(y, x)`, which may read that same element.
template <int RowsPerThread, class T, class Element>
__global__ void fill(DeviceArray<T> result, Element element) {
    const int x = blockIdx.x * block_width + threadIdx.x;
    if (x >= result.columns) return;
    for (int top = blockIdx.y * RowsPerThread; top < result.rows; top += gridDim.y * RowsPerThread) {
        T values[RowsPerThread];
#pragma unroll
        for (int row = 0; row < RowsPerThread; ++row) values[row] = element(min(top + row, result.rows - 1), x);
#pragma unroll
        for (int row = 0; row < RowsPerThread; ++row) {
            if (top + row < result.rows) result(top + row, x) = values[row];
        }
    }
}

__device__ inline float times_plus(float a, float b, float sum) { return a * b + sum; }
__device__ inline float2 times_plus(float2 a, float2 b, float2 sum) { return cuCfmaf(a, b, sum); }

template <int Media>
struct Transfer {
    TransferLaw law;

    __device__ float2 operator()(int ky, int kx) const {
        const auto value = law.at<Media>(ky, kx);
        return {value.real, value.imaginary};
    }
};

/// A field, times a screen if there is one, and zero beyond it.
struct Padded {
    DeviceArray<float2> field;
    DeviceArray<float2> screen;
    bool negates_odd_columns;

    __device__ float2 operator()(int y, int x) const {
        if (y >= field.rows || x >= field.columns) return {};
        const float2 value = screen.values ? cuCmulf(field(y, x), screen(y, x)) : field(y, x);
        return negates_odd_columns && x % 2 == 1 ? float2{-value.x, -value.y} : value;
    }
};

/// The weighted sum of the frequencies that share a bin of the output.
template <bool Folds>
struct Filtered {
    DeviceArray<float2> spectrum;
    DeviceArray<float2> transfer;
    AxisView y;
    AxisView x;

    __device__ float2 operator()(int y_bin, int x_bin) const {
        const int lowest_y = lowest_frequency(y, y_bin);
        const int lowest_x = lowest_frequency(x, x_bin);
        if (!Folds) return lowest_y > y.half_band || lowest_x > x.half_band ? float2{} : weighted(lowest_y, lowest_x);
        float2 sum{};
        for (int ky = lowest_y; ky <= y.half_band; ky += y.out_period) {
            for (int kx = lowest_x; kx <= x.half_band; kx += x.out_period) sum = cuCaddf(sum, weighted(ky, kx));
        }
        return sum;
    }

    static __device__ int lowest_frequency(const AxisView& axis, int bin) {
        bin += bin < axis.out_middle ? axis.out_middle : -axis.out_middle;
        if (Folds) return (bin + axis.half_band) % axis.out_period - axis.half_band;
        return bin + axis.half_band < axis.out_period ? bin : bin - axis.out_period;
    }

    static __device__ int input_bin(const AxisView& axis, int frequency) {
        const int rest = axis.half_band < axis.in_period ? frequency + axis.in_middle : frequency % axis.in_period;
        return rest < 0 ? rest + axis.in_period : rest;
    }

    __device__ float2 weighted(int ky, int kx) const {
        const float2 tilt = cuCmulf(y.weights[ky + y.half_band], x.weights[kx + x.half_band]);
        return cuCmulf(cuCmulf(tilt, transfer(abs(ky), abs(kx))), spectrum(input_bin(y, ky), input_bin(x, kx)));
    }
};

template <class T, bool AlongY>
struct Resampled {
    DeviceArray<T> values;
    const BandRow* rows;
    const T* weights;

    __device__ T operator()(int y, int x) const {
        const BandRow row = rows[AlongY ? y : x];
        T sum{};
#pragma unroll 8
        for (int tap = 0; tap < row.count; ++tap) {
            sum = times_plus(weights[row.start + tap], AlongY ? values(row.first + tap, x) : values(y, row.first + tap),
                             sum);
        }
        return sum;
    }
};

struct Phasor {
    DeviceArray<float> values;
    float scale;

    __device__ float2 operator()(int y, int x) const {
        return {cosf(scale * values(y, x)), sinf(scale * values(y, x))};
    }
};

struct ImaginaryPart {
    DeviceArray<float2> values;

    __device__ float operator()(int y, int x) const { return values(y, x).y; }
};

struct SquaredMagnitude {
    DeviceArray<float2> field;

    __device__ float operator()(int y, int x) const {
        const float2 value = field(y, x);
        return value.x * value.x + value.y * value.y;
    }
};

struct WeightedConjugate {
    DeviceArray<float> weights;
    DeviceArray<float2> field;

    __device__ float2 operator()(int y, int x) const {
        const float2 value = field(y, x);
        return {weights(y, x) * value.x, -weights(y, x) * value.y};
    }
};

struct ProductPlus {
    DeviceArray<float2> a;
    DeviceArray<float2> b;
    DeviceArray<float2> sum;

    __device__ float2 operator()(int y, int x) const {
        return cuCfmaf(a(y, x), b(y, x), sum.values ? sum(y, x) : float2{});
    }
};

}  // namespace lightbench::twin::kernels
