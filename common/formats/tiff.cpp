#include "common/formats/tiff.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace lightbench::formats {
namespace {

constexpr std::size_t largest_spare_tile = 1 << 22;
constexpr int linear_raw = 34892;

/// Samples that fill no whole number of bytes are packed with the highest bit first.
void unpack(const char* source, int bits, std::span<float> target) {
    std::uint64_t window = 0;
    int held = 0;
    for (float& value : target) {
        for (; held < bits; held += 8) window = window << 8 | static_cast<std::uint8_t>(*source++);
        held -= bits;
        value = static_cast<float>(window >> held & ((std::uint64_t{1} << bits) - 1));
    }
}

/// The samples of the current page, with a pixel's channels side by side, from strips or tiles.
Image read_samples(const Tiff& tiff, Shape shape, int channels, int bits, char kind) {
    const bool tiled = TIFFIsTiled(tiff.get()) != 0;
    const int planes = tiff.tag<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? channels : 1;
    const int together = channels / planes;
    const Shape block =
        tiled
            ? checked_shape(1, tiff.tag<std::uint32_t>(TIFFTAG_TILELENGTH), tiff.tag<std::uint32_t>(TIFFTAG_TILEWIDTH))
            : checked_shape(1, std::min<std::uint32_t>(tiff.tag<std::uint32_t>(TIFFTAG_ROWSPERSTRIP), shape.rows),
                            shape.columns);
    if (block.size() > std::max(4 * shape.size(), largest_spare_tile)) throw damaged("its tiles dwarf the image");
    // Where the image is larger than its strips, libtiff would read the missing ones from the file's start.
    const std::uint32_t last = (tiled ? TIFFNumberOfTiles(tiff.get()) : TIFFNumberOfStrips(tiff.get())) - 1;
    if (TIFFGetStrileOffset(tiff.get(), last) == 0) throw damaged("it has fewer pixels than its size says");
    std::vector<float> values(static_cast<std::size_t>(block.columns) * together);
    const std::size_t row_bytes = (values.size() * bits + 7) / 8;
    std::vector<char> stored(row_bytes * block.rows);
    Image samples({shape.rows, shape.columns * channels});
    for (int plane = 0; plane < planes; ++plane) {
        for (int top = 0; top < shape.rows; top += block.rows) {
            for (int left = 0; left < shape.columns; left += block.columns) {
                const int rows = std::min(block.rows, shape.rows - top);
                const auto size = static_cast<tmsize_t>(stored.size());
                const tmsize_t read =
                    tiled ? TIFFReadEncodedTile(tiff.get(), TIFFComputeTile(tiff.get(), left, top, 0, plane),
                                                stored.data(), size)
                          : TIFFReadEncodedStrip(tiff.get(), TIFFComputeStrip(tiff.get(), top, plane), stored.data(),
                                                 size);
                tiff.require(read >= static_cast<tmsize_t>(row_bytes * rows));
                for (int y = 0; y < rows; ++y) {
                    const char* source = stored.data() + y * row_bytes;
                    const auto bytes = static_cast<std::size_t>(bits / 8);
                    if (bits % 8 == 0) {
                        convert(source, bytes, {kind, bytes, std::endian::native == std::endian::big}, values);
                    } else {
                        unpack(source, bits, values);
                    }
                    float* target = samples.row(top + y) + left * channels + plane;
                    const int count = std::min(block.columns, shape.columns - left) * together;
                    for (int x = 0; x < count; ++x) target[x * planes] = values[x];
                }
            }
        }
    }
    return samples;
}

void apply_palette(const Tiff& tiff, Image& image) {
    std::uint16_t* red = nullptr;
    std::uint16_t* green = nullptr;
    std::uint16_t* blue = nullptr;
    tiff.require(TIFFGetField(tiff.get(), TIFFTAG_COLORMAP, &red, &green, &blue) == 1);
    // Some programs fill only the low byte of each entry.
    const std::span<const std::uint16_t> reds(red, std::size_t{1} << tiff.tag<std::uint16_t>(TIFFTAG_BITSPERSAMPLE));
    const int shift = std::ranges::max(reds) > 255 ? 8 : 0;
    Image colours({image.rows(), image.columns() * 3});
    float* target = colours.data();
    for (const float index : image.values()) {
        for (const std::uint16_t* channel : {red, green, blue})
            *target++ = static_cast<float>(channel[static_cast<int>(index)] >> shift);
    }
    image = grey_of(std::move(colours), 3, 255);
}

/// In a picture, a palette or WhiteIsZero says which grey each value is. In a measurement, it is only a way of viewing.
Image read_page(const Tiff& tiff, bool is_measurement, double& full_scale) {
    Image image = read_stored(tiff, full_scale);
    if (is_measurement) return image;
    const int photometric = tiff.tag<std::uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    if (photometric == PHOTOMETRIC_PALETTE) {
        apply_palette(tiff, image);
        full_scale = 255;
    } else if (photometric == PHOTOMETRIC_MINISWHITE) {
        for (float& value : image.values()) value = static_cast<float>(full_scale) - value;
    }
    return image;
}

/// ImageJ and tifffile can describe a whole stack in one page, of which other readers see only the first image.
bool hides_images(const Tiff& tiff) {
    const std::string_view description = tiff.tag<const char*>(TIFFTAG_IMAGEDESCRIPTION, "");
    const bool is_stack = (description.starts_with("ImageJ=") && description.find("\nimages=") != description.npos &&
                           description.find("\nimages=1\n") == description.npos) ||
                          description.find(R"("truncated": true)") != description.npos;
    return tiff.tag<std::uint32_t>(TIFFTAG_IMAGEDEPTH) > 1 || (is_stack && TIFFLastDirectory(tiff.get()) != 0);
}

/// Before any page is unpacked.
void check_pages(std::string_view bytes) {
    Tiff tiff(bytes);
    if (hides_images(tiff))
        throw Error(Cause::bad_input, "its one page stands for a whole stack", "Save a page for each image");
    std::size_t pages = 0;
    std::array<std::uint32_t, 4> first{};
    do {
        if (is_preview(tiff)) continue;
        const std::array<std::uint32_t, 4> layout{
            tiff.tag<std::uint32_t>(TIFFTAG_IMAGELENGTH), tiff.tag<std::uint32_t>(TIFFTAG_IMAGEWIDTH),
            tiff.tag<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL), tiff.tag<std::uint16_t>(TIFFTAG_BITSPERSAMPLE)};
        if (++pages == 1) first = layout;
        if (layout != first)
            throw Error(Cause::bad_input, "its pages differ in size or depth", "Save them as separate files");
        checked_shape(pages, layout[0], std::uint64_t{layout[1]} * layout[2]);
    } while (tiff.next_page());
    if (pages == 0) throw Error(Cause::bad_input, "its pages are only previews", "Save the image as a plain TIFF");
}

}  // namespace

bool is_preview(const Tiff& tiff) {
    return (tiff.tag<std::uint32_t>(TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) != 0;
}

Image read_stored(const Tiff& tiff, double& full_scale) {
    const int channels = tiff.tag<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
    const int bits = tiff.tag<std::uint16_t>(TIFFTAG_BITSPERSAMPLE);
    const int format = tiff.tag<std::uint16_t>(TIFFTAG_SAMPLEFORMAT);
    const int photometric = tiff.tag<std::uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    const char kind = format == SAMPLEFORMAT_IEEEFP ? 'f' : format == SAMPLEFORMAT_INT ? 'i' : 'u';
    const bool palette = photometric == PHOTOMETRIC_PALETTE;
    const bool is_raw = photometric == PHOTOMETRIC_CFA || photometric == linear_raw;
    if (channels < 1 || channels > 4 || bits < 1 || bits > 64 || format > SAMPLEFORMAT_VOID ||
        (bits % 8 != 0 && (kind != 'u' || bits > 32)) || (palette && (kind != 'u' || bits > 16 || channels != 1)) ||
        (photometric > PHOTOMETRIC_PALETTE && !is_raw)) {
        throw Error(Cause::bad_input, "this kind of TIFF is not supported", "Save it as grey, with integers or floats");
    }
    // A raw frame keeps the order of its sensor, however the camera was held.
    if (!is_raw && tiff.tag<std::uint16_t>(TIFFTAG_ORIENTATION) != ORIENTATION_TOPLEFT) {
        throw Error(Cause::bad_input,
                    "the TIFF is marked as turned or mirrored, which some programs apply and others ignore",
                    "Save it with its first pixel at the top left");
    }
    if (const int method = tiff.tag<std::uint16_t>(TIFFTAG_COMPRESSION);
        method == COMPRESSION_JPEG || method == COMPRESSION_OJPEG) {
        if (is_raw) throw Error(Cause::bad_input, "the raw frame is compressed as JPEG", "Save it uncompressed");
        throw Error(Cause::bad_input, "the TIFF is compressed as JPEG, which alters the values",
                    "Save it with LZW or ZIP");
    }
    const auto columns = tiff.tag<std::uint32_t>(TIFFTAG_IMAGEWIDTH);
    const auto rows = tiff.tag<std::uint32_t>(TIFFTAG_IMAGELENGTH);
    full_scale = full_scale_of(kind, bits);
    return grey_of(read_samples(tiff, checked_shape(1, rows, columns), channels, bits, kind), channels, full_scale);
}

std::vector<double> Tiff::numbers(std::uint32_t name) const {
    const TIFFField* field = TIFFFindField(get(), name, TIFF_ANY);
    if (field == nullptr) return {};
    const char* data = nullptr;
    std::uint16_t short_count = 0;
    std::uint32_t count = 0;
    if (TIFFFieldPassCount(field) == 0) {
        count = TIFFGetField(get(), name, &data) == 1 ? std::max(TIFFFieldReadCount(field), 0) : 0;
    } else if (TIFFFieldReadCount(field) == TIFF_VARIABLE2) {
        TIFFGetField(get(), name, &count, &data);
    } else if (TIFFGetField(get(), name, &short_count, &data) == 1) {
        count = short_count;
    }
    const TIFFDataType type = TIFFFieldDataType(field);
    const char kind = type == TIFF_RATIONAL || type == TIFF_SRATIONAL ? 'f' : 'u';
    const auto bytes = static_cast<std::size_t>(TIFFFieldSetGetSize(field));
    std::vector<float> values(count);
    if (count > 0) convert(data, bytes, {kind, bytes, std::endian::native == std::endian::big}, values);
    return {values.begin(), values.end()};
}

Decoded decode_tiff(std::string_view bytes) {
    Tiff tiff(bytes);
    if (!tiff.numbers(TIFFTAG_DNGVERSION).empty()) return decode_dng(tiff);
    check_pages(bytes);
    const std::string description = tiff.tag<const char*>(TIFFTAG_IMAGEDESCRIPTION, "");
    const bool from_microscopy = is_from_microscopy(description);
    const bool from_tifffile = description.starts_with(R"({"shape":)");
    Decoded decoded;
    auto& images = decoded.real.images;
    do {
        if (is_preview(tiff)) continue;
        const int bits = tiff.tag<std::uint16_t>(TIFFTAG_BITSPERSAMPLE);
        // tifffile marks every boolean array as WhiteIsZero, and stores true as 1.
        const bool is_measurement = from_microscopy || bits > 8 || (from_tifffile && bits == 1);
        images.push_back(read_page(tiff, is_measurement, decoded.real.full_scale));
        decoded.notes.integers = tiff.tag<std::uint16_t>(TIFFTAG_SAMPLEFORMAT) != SAMPLEFORMAT_IEEEFP;
        decoded.notes.mosaic = mosaic_of(tiff);
        decoded.are_bytes = bits == 8;
    } while (tiff.next_page());
    decoded.real.is_stack = images.size() > 1;
    decoded.order = page_order(description, images.size());
    return decoded;
}

}  // namespace lightbench::formats
