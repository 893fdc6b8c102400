#include "common/image_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace lightbench {

Image& only_image(ImageFile& images, const File& file) {
    if (images.stack.images.size() > 1) {
        throw Error(Cause::bad_input, fmt::format("it holds {} images, but one is needed", images.stack.images.size()),
                    "Save a single grey image, as (rows, columns), or add ':page=1' to the file's name", {file.path()});
    }
    return images.stack.images.front();
}

void require_agreement(const ImageNotes& notes, Mosaic mosaic, std::optional<double> black) {
    if (notes.mosaic && notes.mosaic != mosaic) {
        throw Error(
            Cause::bad_input,
            fmt::format("the file says that its colour pattern is {}, not {}", name_of(*notes.mosaic), name_of(mosaic)),
            "Give the file's own pattern");
    }
    if (!notes.black || !black) return;
    const auto [least, most] = std::ranges::minmax(*notes.black);
    if (*black > least - 1 && *black < most + 1) return;
    throw Error(Cause::bad_input,
                fmt::format("the file says that its black level is {}, not {}",
                            std::reduce(notes.black->begin(), notes.black->end()) / 4, *black),
                "Leave the black level out, or give a dark frame");
}

Image black_frame(const ImageFile& frames) {
    const std::array<float, 4>& cell = frames.black.value();
    Image frame(frames.stack.images.front().shape());
    for (int y = 0; y < frame.rows(); ++y) {
        for (int x = 0; x < frame.columns(); ++x) frame(y, x) = cell[y % 2 * 2 + x % 2];
    }
    return frame;
}

}  // namespace lightbench
