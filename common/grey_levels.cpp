#include "common/grey_levels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/error.hpp"

namespace lightbench {

Array2<std::uint8_t> grey_levels(const Image& image, int levels) {
    Array2<std::uint8_t> pattern(image.shape());
    std::ranges::transform(image.values(), pattern.data(), [&](float value) {
        if (value >= 0 && value < static_cast<float>(levels) && value == std::floor(value))
            return static_cast<std::uint8_t>(value);
        throw Error(Cause::bad_input, fmt::format("the image has the value {}, which is not a grey level", value),
                    fmt::format("Give whole numbers from 0 to {}", levels - 1));
    });
    return pattern;
}

}  // namespace lightbench
