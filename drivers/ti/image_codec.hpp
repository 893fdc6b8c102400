#pragma once

#include <string>

#include "common/array.hpp"

namespace lightbench::drivers::dlpc900 {

inline constexpr std::size_t planes_per_image = 24;

using Plane = Array2<std::uint8_t>;

/// An image as the DLPC900 loads it, header included, of `columns` columns from `left` on. There are 1 to 24 planes of
/// one shape, in which anything but 0 is bright. It is in enhanced run-length code, unless that would be longer.
std::string encode_image(std::span<const Plane* const> planes, int left, int columns);

}  // namespace lightbench::drivers::dlpc900
