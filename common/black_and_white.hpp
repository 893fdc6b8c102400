#pragma once

#include <cstdint>

#include "common/array.hpp"
#include "common/files.hpp"

namespace lightbench {

/// 1 where the image is white and 0 where it is black. Refuses any other level as grey. `full_scale` is that of the
/// image's file; where it is 1, as in an array, 255 and 65535 count as white too.
Array2<std::uint8_t> black_and_white(const Image& image, double full_scale = 1);
/// Likewise, for the one image of a file.
Array2<std::uint8_t> read_black_and_white(const File& file);

}  // namespace lightbench
