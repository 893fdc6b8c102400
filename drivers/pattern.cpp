#include "drivers/pattern.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace lightbench::drivers {

void require_mirror_shape(Shape shape, Shape mirrors) {
    if (shape == mirrors) return;
    throw Error(Cause::bad_input,
                fmt::format("the image has {} x {} pixels, and the mirror array {} x {}", shape.rows, shape.columns,
                            mirrors.rows, mirrors.columns),
                "Place it on a black image of that size");
}

Pattern pattern_of(const Image& image, Shape mirrors) {
    require_mirror_shape(image.shape(), mirrors);
    const float white = std::ranges::max(image.values());
    if (std::ranges::any_of(image.values(), [&](float level) { return level < 0 || (level != 0 && level != white); }))
        throw Error(Cause::bad_input, "the image has grey levels, which mirrors cannot show",
                    "Make it black and white");
    Pattern pattern(mirrors);
    std::ranges::transform(image.values(), pattern.data(), [](float level) { return level > 0 ? 1 : 0; });
    return pattern;
}

}  // namespace lightbench::drivers
