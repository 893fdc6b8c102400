#include "common/black_and_white.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/array_file.hpp"

namespace lightbench {

Array2<std::uint8_t> black_and_white(const Image& image, double full_scale) {
    const auto [darkest, brightest] = std::ranges::minmax(image.values());
    // A mask of zeros and ones is often saved with eight bits.
    const bool is_mask = darkest == 0 && brightest == 1;
    const bool reaches_white =
        brightest == full_scale || is_mask || (full_scale == 1 && (brightest == 255 || brightest == 65535));
    const auto is_grey = [&](float level) { return level != 0 && (level != brightest || !reaches_white); };
    if (std::ranges::any_of(image.values(), is_grey)) {
        throw Error(Cause::bad_input, "the image has grey levels, which mirrors cannot show",
                    "Make it black and white");
    }
    Array2<std::uint8_t> mask(image.shape());
    std::ranges::transform(image.values(), mask.data(), [](float level) { return level > 0 ? 1 : 0; });
    return mask;
}

Array2<std::uint8_t> read_black_and_white(const File& file) {
    const Stack<float> stack = read_images(file);
    if (stack.images.size() != 1) {
        throw Error(Cause::bad_input, fmt::format("it holds {} images, but a pattern is one", stack.images.size()),
                    "Save a single image, as (rows, columns)", {file.path()});
    }
    return black_and_white(stack.images.front(), stack.full_scale);
}

}  // namespace lightbench
