#pragma once

#include <string>
#include <string_view>

#include "common/array_file.hpp"

/// The decoders behind array_file.hpp. Their errors have no place; the caller adds it.
namespace lightbench::formats {

struct Decoded {
    Stack<float> real;
    std::vector<Image> imaginary;  ///< Empty unless the file is complex.
};

Decoded decode_npy(std::string_view bytes);
Decoded decode_idx(std::string_view bytes);
Decoded decode_pgm(std::string_view bytes);
Decoded decode_png(std::string_view bytes);
Decoded decode_tiff(std::string_view bytes);

/// How a number lies in memory.
struct NumberType {
    char kind = 'u';  ///< As in NumPy: b, u, i or f.
    std::size_t bytes = 1;
    bool big_endian = false;
};

/// Fills `target` with numbers that lie `stride` bytes apart.
void convert(const char* source, std::size_t stride, NumberType type, std::span<float> target);

/// Refuses a stack that is empty or past the limits, before any memory is taken for it.
Shape checked_shape(std::uint64_t images, std::uint64_t rows, std::uint64_t columns);

/// The grey image of `samples`, in which each pixel is grey or red, green and blue, and then perhaps alpha.
Image grey_of(Image samples, int channels, double full_scale);

Error damaged(std::string_view detail);

}  // namespace lightbench::formats
