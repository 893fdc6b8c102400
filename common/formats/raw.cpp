// Pixels with no header, in a dump or in an array of its bytes.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "common/formats/decoded.hpp"
#include "common/limits.hpp"
#include "common/pixel_packing.hpp"

namespace lightbench::formats {
namespace {

struct RawFormat {
    std::string name;
    NumberType number;
    std::optional<PixelFormat> packed;  ///< Set instead of `number`.

    std::optional<std::size_t> bytes_for(int columns) const {
        return packed ? row_bytes(*packed, columns) : std::optional(columns * number.bytes);
    }
};

RawFormat packed_format(std::string name, int bits, Packing packing) {
    return {std::move(name), {}, PixelFormat{Mosaic::mono, bits, packing}};
}

const RawFormat& take_format(Part& part) {
    static const std::vector<RawFormat> formats{{"uint8", {'u', 1}},
                                                {"uint16", {'u', 2}},
                                                {"uint16be", {'u', 2, true}},
                                                {"int16", {'i', 2}},
                                                {"uint32", {'u', 4}},
                                                {"float32", {'f', 4}},
                                                {"float64", {'f', 8}},
                                                packed_format("mipi10", 10, Packing::mipi),
                                                packed_format("mipi12", 12, Packing::mipi),
                                                packed_format("10p", 10, Packing::bit_stream),
                                                packed_format("12p", 12, Packing::bit_stream),
                                                packed_format("10packed", 10, Packing::gige),
                                                packed_format("12packed", 12, Packing::gige)};
    std::vector<std::string> names(formats.size());
    std::ranges::transform(formats, names.begin(), &RawFormat::name);
    if (const auto index = part.take_word("packing", names)) return formats[*index];
    throw Error(Cause::bad_input, "its packing is not given",
                fmt::format("Add ':packing=' and one of {}", fmt::join(names, ", ")));
}

Decoded unpacked(std::string_view bytes, const RawFormat& format, Shape shape,
                 std::optional<std::size_t> given_stride) {
    const auto row = format.bytes_for(shape.columns);
    if (!row) {
        throw Error(Cause::bad_input,
                    fmt::format("{} columns end inside a group of {} pixels", shape.columns, format.name),
                    "Check the columns and the packing");
    }
    const std::size_t stride = given_stride.value_or(*row);
    const std::size_t frame = stride * shape.rows;
    // The last row may lack its padding.
    if (stride < *row || (bytes.size() % frame != 0 && (bytes.size() + stride - *row) % frame != 0)) {
        throw Error(Cause::bad_input,
                    fmt::format("its {} bytes are not whole frames of {} rows, which have {} bytes and lie {} apart",
                                bytes.size(), shape.rows, *row, stride),
                    "Check rows, columns and packing. Give 'stride' if the rows are padded, and 'offset' for a header");
    }
    const std::size_t frames = (bytes.size() + frame - 1) / frame;
    checked_shape(frames, shape.rows, shape.columns);
    const int bits = format.packed ? format.packed->bits : static_cast<int>(8 * format.number.bytes);
    const char kind = format.number.kind;
    Decoded decoded{.real = {{}, frames > 1, full_scale_of(kind, bits)}, .notes = {.integers = kind != 'f'}};
    for (std::size_t index = 0; index < frames; ++index) {
        const std::string_view stored = bytes.substr(index * frame);
        Image& image = decoded.real.images.emplace_back(shape);
        if (format.packed) {
            const RawImage counts = unpack(stored, *format.packed, shape, stride).value();
            std::ranges::copy(counts.values(), image.data());
            continue;
        }
        for (int y = 0; y < shape.rows; ++y)
            convert(&stored[y * stride], format.number.bytes, format.number, {image.row(y), image.row(y + 1)});
    }
    return decoded;
}

/// The pixels on even or odd rows whose column, modulo `period`, is `lane`.
struct Lane {
    double mean = 0;
    double most = 0;
    double roughness = 0;  ///< The mean step to the next one of the same colour.
};

Lane lane_of(const Image& image, int first_row, int lane, int period) {
    const int step = period == 2 ? 4 : period;
    Lane found;
    double count = 0;
    for (int y = first_row; y < image.rows(); y += 2) {
        for (int x = lane; x + step < image.columns(); x += period, ++count) {
            found.mean += image(y, x);
            found.most = std::max<double>(found.most, image(y, x));
            found.roughness += std::abs(image(y, x) - image(y, x + step));
        }
    }
    return {found.mean / count, found.most, found.roughness / count};
}

/// Low bits are noise. In a mosaic, no column is noisy on all rows beside a smooth one, since both have green pixels.
bool has_lane_of_low_bits(const Image& image, int lane, int period) {
    return std::ranges::all_of(std::array{0, 1}, [&](int row) {
        const double high_bits = lane_of(image, row, (lane + 1) % period, period).roughness;
        return lane_of(image, row, lane, period).roughness > 4 * high_bits + 16;
    });
}

/// Every second value is under 16, and neither diagonal of the cell could be a mosaic's two greens.
bool has_lane_of_high_bytes(const Image& image) {
    return std::ranges::all_of(std::array{0, 1}, [&](int row) {
        const Lane low = lane_of(image, row, 0, 2);
        const Lane high = lane_of(image, 1 - row, 1, 2);
        return high.most < 16 && std::abs(low.mean - high.mean) > std::max(low.mean, high.mean) / 2 + 1;
    });
}

}  // namespace

Decoded decode_raw(std::string_view bytes, Part& part) {
    const RawFormat& format = take_format(part);
    const auto rows = part.take_number("rows", 1, limits::image_values);
    const auto columns = part.take_number("columns", 1, limits::image_values);
    if (!rows || !columns)
        throw Error(Cause::bad_input, "its shape is not given", "Give both, as in ':rows=480:columns=640'");
    bytes.remove_prefix(part.take_number("offset", 0, bytes.size()).value_or(0));
    return unpacked(bytes, format, checked_shape(1, *rows, *columns), part.take_number("stride", 1, bytes.size()));
}

Decoded unpack_bytes(const Decoded& array, Part& part) {
    if (!array.are_bytes)
        throw Error(Cause::bad_input, "its values are not bytes", "Remove 'packing' from the file's name");
    const RawFormat& format = take_format(part);
    const Shape stored = array.real.images.front().shape();
    const double bytes_a_pixel = static_cast<double>(format.bytes_for(4).value()) / 4;
    const auto columns = part.take_number("columns", 1, stored.columns).value_or(stored.columns / bytes_a_pixel);
    std::string bytes;
    for (const Image& image : array.real.images) {
        for (const float value : image.values()) bytes += static_cast<char>(static_cast<int>(value));
    }
    Decoded decoded = unpacked(bytes, format, checked_shape(1, stored.rows, columns), stored.columns);
    decoded.real.is_stack = array.real.is_stack;
    return decoded;
}

std::optional<std::string> likely_packing(const Image& bytes) {
    if (bytes.rows() < 8 || bytes.columns() < 16) return std::nullopt;
    if (bytes.columns() % 2 == 0 && (has_lane_of_high_bytes(bytes) || has_lane_of_low_bits(bytes, 0, 2)))
        return "uint16";
    if (has_lane_of_low_bits(bytes, 2, 3)) return "mipi12";
    if (has_lane_of_low_bits(bytes, 4, 5)) return "mipi10";
    return std::nullopt;
}

}  // namespace lightbench::formats
