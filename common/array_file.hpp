#pragma once

#include <array>
#include <filesystem>
#include <span>
#include <vector>

#include "common/array.hpp"
#include "common/files.hpp"

namespace lightbench {

/// The images of a file in any format of `common/formats`. A list in IDX, such as labels, is an image of one row.
template <class T>
struct Stack {
    std::vector<Array2<T>> images;
    bool is_stack = false;  ///< The file has three dimensions or several pages, rather than one image.
    double full_scale = 1;  ///< White, in a picture format or IDX (255, 65535, ...); 1 in NPY. Values are never scaled.
};

/// Whether a data set in a folder takes a file of this name.
bool names_an_image(const std::filesystem::path& path);

/// Refuses complex values, colour, and values that are not finite.
Stack<float> read_images(const File& file);
/// Takes real values as well.
Stack<std::complex<float>> read_fields(const File& file);
/// Refuses a stack.
Image read_image(const File& file);

/// `shape` is outermost first.
void write_npy(const std::filesystem::path& path, std::span<const float> values, const std::vector<std::size_t>& shape);
std::string encode_npy(std::span<const float> values, const std::vector<std::size_t>& shape);
/// What goes before the values in an NPY file. `type` is NumPy's, in this machine's byte order: "f4", "c8", "u2".
std::string npy_header(const std::vector<std::size_t>& shape, std::string_view type);

/// Grey, of 8 or 16 bits.
std::string encode_png(const RawImage& image, int bits);
using Colour = std::array<std::uint8_t, 3>;
/// With up to 256 colours.
std::string encode_png(const RawImage& indices, std::span<const Colour> palette);

}  // namespace lightbench
