#pragma once

#include <string>
#include <string_view>

#include "common/formats/part.hpp"
#include "common/image_file.hpp"

/// The decoders behind array_file.hpp. Their errors have no place; the caller adds it.
namespace lightbench::formats {

/// One way in which the pages of a file differ, such as by channel.
struct PageAxis {
    std::string name;
    std::size_t size = 1;
};

/// The one that changes fastest comes first.
using PageAxes = std::vector<PageAxis>;

/// What a file declares about its pages.
struct PageOrder {
    PageAxes axes;
    /// Where each page would lie if the pages followed the axes. Empty if they do.
    std::vector<std::size_t> places;
};

struct Decoded {
    Stack<float> real;
    std::vector<Image> imaginary;  ///< Empty unless the file is complex.
    ImageNotes notes;
    PageOrder order;
    bool are_bytes = false;  ///< Each value was one byte, and nothing says that it is a whole pixel.
};

Decoded decode_npy(std::string_view bytes);
Decoded decode_npz(std::string_view bytes, Part& part);
Decoded decode_mat(std::string_view bytes, Part& part);
Decoded decode_hdf5(std::string_view bytes, Part& part);
Decoded decode_idx(std::string_view bytes);
Decoded decode_pgm(std::string_view bytes);
Decoded decode_png(std::string_view bytes);
Decoded decode_bmp(std::string_view bytes);
Decoded decode_tiff(std::string_view bytes);
Decoded decode_raw(std::string_view bytes, Part& part);

/// The pixels of a frame that was saved as an array of its bytes.
Decoded unpack_bytes(const Decoded& array, Part& part);
/// Where the values of a frame seem to be such bytes.
std::optional<std::string> likely_packing(const Image& bytes);

/// Whether the description of a TIFF is ImageJ's or OME's.
bool is_from_microscopy(std::string_view description);
/// From the description of a TIFF.
PageOrder page_order(std::string_view description, std::size_t pages);
/// Keeps the pages that `part` asks for, and notes how those differ.
void choose_pages(Decoded& decoded, Part& part);

/// How a number lies in memory.
struct NumberType {
    char kind = 'u';  ///< As in NumPy: b, u, i or f.
    std::size_t bytes = 1;
    bool big_endian = false;
};

/// Where the images of an array lie. The steps count values.
struct Layout {
    std::size_t images = 1;
    Shape shape;
    bool is_stack = false;
    std::size_t image_step = 0;
    std::size_t row_step = 0;
    std::size_t column_step = 0;
};

/// For (images, rows, columns). A list, such as labels, is an image of one row.
Layout numpy_layout(std::vector<std::uint64_t> sizes, bool fortran_order);
/// For (rows, columns, images), with the rows changing fastest.
Layout matlab_layout(const std::vector<std::uint64_t>& sizes);
/// `item` is the distance between values, in bytes. `imaginary` may be null.
Decoded images_in(const Layout& layout, NumberType type, std::size_t item, const char* real, const char* imaginary);

/// The number of values in an array of these sizes. A double cannot overflow.
double count_of(const std::vector<std::uint64_t>& sizes);
/// White, in a picture format.
double full_scale_of(char kind, int bits);

/// Fills `target` with numbers that lie `stride` bytes apart.
void convert(const char* source, std::size_t stride, NumberType type, std::span<float> target);

/// Refuses a stack that is empty or past the limits, before any memory is taken for it.
Shape checked_shape(std::uint64_t images, std::uint64_t rows, std::uint64_t columns);

/// The grey image of `samples`, in which each pixel is grey or red, green and blue, and then perhaps alpha.
Image grey_of(Image samples, int channels, double full_scale);

Error damaged(std::string_view detail);

}  // namespace lightbench::formats
