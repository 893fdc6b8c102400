#pragma once

#include <string>

#include "common/array.hpp"

namespace lightbench::drivers::dlpc900 {

inline constexpr std::size_t planes_per_image = 24;

using Plane = Array2<std::uint8_t>;

/// A plane that is dark but for this part, in which anything but 0 is bright.
struct Patch {
    const Plane* values;
    int top = 0;
    int left = 0;
};

/// An image of 1 to 24 planes as the DLPC900 loads it, header included. It has the `shape` of mirrors from column
/// `left` on. It is in enhanced run-length code, unless that would be longer.
std::string encode_image(std::span<const Patch> planes, Shape shape, int left);

}  // namespace lightbench::drivers::dlpc900
