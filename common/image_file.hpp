#pragma once

#include <array>
#include <optional>
#include <string>

#include "common/array_file.hpp"
#include "common/sensor.hpp"

namespace lightbench {

/// What a file says about its images, besides their values.
struct ImageNotes {
    bool integers = false;  ///< They are stored as integers.
    /// Such as "2 channels", where the file says that its pages are not repeats of one another.
    std::string unlike_pages;
    std::optional<Mosaic> mosaic;
    /// The black level of each pixel of the top-left 2 x 2 cell, in reading order.
    std::optional<std::array<float, 4>> black;
};

struct ImageFile : ImageNotes {
    Stack<float> stack;
};

/// As `read_images`.
ImageFile read_image_file(const File& file);

/// For a camera's frames. It also refuses 8-bit values that seem to be the bytes of deeper pixels.
ImageFile read_frames(const File& file);

/// Refuses a stack.
Image& only_image(ImageFile& images, const File& file);

/// Refuses a colour tile or a black level that contradicts the file's own. `black` is on the file's scale.
void require_agreement(const ImageNotes& notes, Mosaic mosaic, std::optional<double> black);

/// The file's black level at each pixel. It must have one.
Image black_frame(const ImageFile& frames);

}  // namespace lightbench
