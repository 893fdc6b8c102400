#include <png.h>

#include <algorithm>
#include <cstring>

#include "common/formats/decoded.hpp"

// libpng leaves an error handler by longjmp, or by an exception: its C frames hold nothing that needs unwinding.
namespace lightbench {
namespace {

void ignore_warning(png_structp, png_const_charp) {}

struct Reader {
    png_structp png = png_create_read_struct(
        PNG_LIBPNG_VER_STRING, nullptr, [](png_structp, png_const_charp text) { throw formats::damaged(text); },
        ignore_warning);
    png_infop info = png_create_info_struct(png);

    ~Reader() { png_destroy_read_struct(&png, &info, nullptr); }
};

struct Writer {
    png_structp png = png_create_write_struct(
        PNG_LIBPNG_VER_STRING, nullptr, [](png_structp, png_const_charp text) { throw Error(Cause::internal, text); },
        ignore_warning);
    png_infop info = png_create_info_struct(png);

    ~Writer() { png_destroy_write_struct(&png, &info); }
};

std::string encode(const RawImage& image, int bits, std::span<const Colour> palette) {
    const Writer writer;
    std::string bytes;
    const png_rw_ptr append = [](png_structp png, png_bytep data, std::size_t size) {
        static_cast<std::string*>(png_get_io_ptr(png))->append(reinterpret_cast<const char*>(data), size);
    };
    png_set_write_fn(writer.png, &bytes, append, [](png_structp) {});
    png_set_IHDR(writer.png, writer.info, image.columns(), image.rows(), bits,
                 palette.empty() ? PNG_COLOR_TYPE_GRAY : PNG_COLOR_TYPE_PALETTE, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    std::vector<png_color> colours;
    for (const auto& [red, green, blue] : palette) colours.push_back({red, green, blue});
    if (!colours.empty()) png_set_PLTE(writer.png, writer.info, colours.data(), static_cast<int>(colours.size()));
    png_set_compression_level(writer.png, 3);
    png_write_info(writer.png, writer.info);
    std::vector<png_byte> row;
    for (int y = 0; y < image.rows(); ++y) {
        row.clear();
        for (const std::uint16_t value : std::span(image.row(y), image.columns())) {
            if (bits == 16) row.push_back(value >> 8);
            row.push_back(bits == 16 ? value & 255 : std::min<int>(value, 255));
        }
        png_write_row(writer.png, row.data());
    }
    png_write_end(writer.png, nullptr);
    return bytes;
}

}  // namespace

std::string encode_png(const RawImage& image, int bits) { return encode(image, bits, {}); }

std::string encode_png(const RawImage& indices, std::span<const Colour> palette) { return encode(indices, 8, palette); }

formats::Decoded formats::decode_png(std::string_view bytes) {
    const std::string_view whole = bytes;
    const Reader reader;
    png_structp png = reader.png;
    png_set_read_fn(png, &bytes, [](png_structp source, png_bytep data, std::size_t size) {
        auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(source));
        if (rest.size() < size) throw damaged("it ends early");
        std::memcpy(data, rest.data(), size);
        rest.remove_prefix(size);
    });
    png_read_info(png, reader.info);
    if (whole.substr(0, whole.size() - bytes.size()).find(std::string_view("\0\0\0\bacTL", 8)) != whole.npos)
        throw Error(Cause::bad_input, "the PNG is animated", "Save a stack as TIFF or NPY");
    const int stored_bits = png_get_bit_depth(png, reader.info);
    // Grey of under 8 bits keeps its values, as a layer's levels must.
    const bool packed_grey = png_get_color_type(png, reader.info) == PNG_COLOR_TYPE_GRAY && stored_bits < 8;
    packed_grey ? png_set_packing(png) : png_set_expand(png);
    const int passes = png_set_interlace_handling(png);
    png_read_update_info(png, reader.info);

    const int channels = png_get_channels(png, reader.info);
    const std::size_t item = png_get_bit_depth(png, reader.info) / 8;
    const Shape shape = checked_shape(1, png_get_image_height(png, reader.info),
                                      std::uint64_t{png_get_image_width(png, reader.info)} * channels);
    std::vector<png_byte> stored(shape.size() * item);
    for (int pass = 0; pass < passes; ++pass) {
        for (int y = 0; y < shape.rows; ++y) png_read_row(png, stored.data() + item * y * shape.columns, nullptr);
    }
    Image samples(shape);
    convert(reinterpret_cast<const char*>(stored.data()), item, {'u', item, true}, samples.values());
    Decoded decoded{.notes = {.integers = true}, .are_bytes = stored_bits == 8};
    decoded.real.full_scale = (1 << (packed_grey ? stored_bits : 8 * item)) - 1;
    decoded.real.images.push_back(grey_of(std::move(samples), channels, decoded.real.full_scale));
    return decoded;
}

}  // namespace lightbench
