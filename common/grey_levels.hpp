#pragma once

#include <cstdint>

#include "common/array.hpp"

namespace lightbench {

/// The image's own values, which are never scaled. Refuses any that is not a whole number from 0 to below `levels`.
Array2<std::uint8_t> grey_levels(const Image& image, int levels);

}  // namespace lightbench
