#include "common/pixel_packing.hpp"

namespace lightbench {
namespace {

using enum Packing;

/// The fewest pixels that fill whole bytes.
struct Group {
    int pixels;
    int bytes;
};

constexpr Group group_of(int bits, Packing packing) {
    if (packing == none) return {1, bits == 8 ? 1 : 2};
    return bits == 12 || packing == gige ? Group{2, 3} : Group{4, 5};
}

template <int bits, Packing packing>
unsigned pixel_of(const std::uint8_t* group, int index) {
    constexpr int low_bits = bits - 8;
    constexpr unsigned low_mask = (1U << low_bits) - 1;
    if constexpr (packing == none) {
        return bits == 8 ? group[0] : group[0] | group[1] << 8;
    } else if constexpr (packing == mipi) {
        return group[index] << low_bits | (group[group_of(bits, mipi).pixels] >> low_bits * index & low_mask);
    } else if constexpr (packing == gige) {
        return group[2 * index] << low_bits | (group[1] >> 4 * index & low_mask);
    } else {
        return (group[index] | group[index + 1] << 8) >> low_bits * index & ((1U << bits) - 1);
    }
}

/// Gives every bit that is set in any pixel.
template <int bits, Packing packing>
unsigned unpack_row(const std::uint8_t* __restrict bytes, std::uint16_t* __restrict pixels, int columns) {
    constexpr Group group = group_of(bits, packing);
    for (int x = 0; x < columns / group.pixels; ++x) {
        for (int index = 0; index < group.pixels; ++index)
            pixels[x * group.pixels + index] = pixel_of<bits, packing>(bytes + x * group.bytes, index);
    }
    std::uint16_t used = 0;
    for (int x = 0; x < columns; ++x) used |= pixels[x];
    return used;
}

auto row_unpacker(PixelFormat format) {
    const bool ten = format.bits == 10;
    if (format.packing == mipi) return ten ? unpack_row<10, mipi> : unpack_row<12, mipi>;
    if (format.packing == gige) return ten ? unpack_row<10, gige> : unpack_row<12, gige>;
    if (format.packing == bit_stream) return ten ? unpack_row<10, bit_stream> : unpack_row<12, bit_stream>;
    return format.bits == 8 ? unpack_row<8, none> : unpack_row<16, none>;
}

}  // namespace

std::optional<std::size_t> row_bytes(PixelFormat format, int columns) {
    const Group group = group_of(format.bits, format.packing);
    if (columns <= 0 || columns % group.pixels != 0) return std::nullopt;
    return static_cast<std::size_t>(columns / group.pixels) * group.bytes;
}

std::optional<RawImage> unpack(std::string_view bytes, PixelFormat format, Shape shape, std::size_t stride) {
    const auto row = row_bytes(format, shape.columns);
    if (!row || shape.rows <= 0 || stride < *row || bytes.size() < *row) return std::nullopt;
    if ((bytes.size() - *row) / stride + 1 < static_cast<std::size_t>(shape.rows)) return std::nullopt;
    RawImage image(shape);
    const auto* first = reinterpret_cast<const std::uint8_t*>(bytes.data());
    const auto unpack_one = row_unpacker(format);
    unsigned used = 0;
    for (int y = 0; y < shape.rows; ++y) used |= unpack_one(first + y * stride, image.row(y), shape.columns);
    if (used >> format.bits != 0) return std::nullopt;
    return image;
}

}  // namespace lightbench
