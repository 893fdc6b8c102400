// Vectors of one cache line, for the CPU's inner loops.
#pragma once

#include <array>
#include <cstring>
#include <utility>

#include "sim/twin/backend/backend.hpp"

#ifdef __x86_64__
#define WIDEST_VECTORS __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define WIDEST_VECTORS
#endif

namespace lightbench::twin::loops {

/// Sixteen floats, or eight complex values. Clang does not let a function that is cloned for AVX pass one by value, so
/// the clones call helpers that take pointers.
using Pack = float __attribute__((vector_size(64)));

template <class T>
constexpr int lanes = sizeof(Pack) / sizeof(T);

[[gnu::always_inline]] inline Pack load(const void* from) {
    Pack values;
    std::memcpy(&values, from, sizeof values);
    return values;
}

[[gnu::always_inline]] inline void store(void* to, Pack values) { std::memcpy(to, &values, sizeof values); }

/// Float i of the result is float `source(i)` of `a` and `b`, laid end to end.
template <class Source, int... I>
[[gnu::always_inline]] inline Pack shuffled(Pack a, Pack b, Source, std::integer_sequence<int, I...>) {
    return __builtin_shufflevector(a, b, Source()(I)...);
}

template <class Source>
[[gnu::always_inline]] inline Pack shuffled(Pack a, Pack b, Source source) {
    return shuffled(a, b, source, std::make_integer_sequence<int, lanes<float>>());
}

[[gnu::always_inline]] inline Pack times_j(Pack a) {
    return shuffled(a, a, [](int i) { return i ^ 1; }) * Pack{-1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1};
}

[[gnu::always_inline]] inline Pack times(Pack a, Pack b) {
    return a * shuffled(b, b, [](int i) { return i & ~1; }) + times_j(a) * shuffled(b, b, [](int i) { return i | 1; });
}

[[gnu::always_inline]] inline Pack times(Pack a, Complex b) { return a * b.real() + times_j(a) * b.imag(); }

/// A square of values, with a pack for each row.
template <class T>
using Square = std::array<Pack, lanes<T>>;

/// Swaps the two off-diagonal blocks of `Width` floats in every square of twice that side, and goes on with wider ones.
template <class T, int Width = lanes<float> / lanes<T>>
[[gnu::always_inline]] inline void transpose(Square<T>& rows) {
    constexpr int apart = Width * lanes<T> / lanes<float>;
#pragma GCC unroll 16
    for (int row = 0; row < lanes<T>; ++row) {
        if ((row & apart) != 0) continue;
        const Pack upper = rows[row];
        const Pack lower = rows[row + apart];
        rows[row] = shuffled(upper, lower, [](int i) { return (i & Width) == 0 ? i : lanes<float> + i - Width; });
        rows[row + apart] =
            shuffled(upper, lower, [](int i) { return (i & Width) == 0 ? i + Width : lanes<float> + i; });
    }
    if constexpr (2 * Width < lanes<float>) transpose<T, 2 * Width>(rows);
}

}  // namespace lightbench::twin::loops
