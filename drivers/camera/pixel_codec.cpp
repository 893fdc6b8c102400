#include "drivers/camera/pixel_codec.hpp"

#include <linux/media-bus-format.h>
#include <linux/videodev2.h>

#include <algorithm>
#include <array>

namespace lightbench::drivers::camera {
namespace {

using enum Packing;

struct Family {
    int bits;
    Packing packing;
    std::array<std::uint32_t, 5> codes;  ///< In the order of `Mosaic`; 0 where there is none.
};

std::optional<PixelFormat> look_up(std::initializer_list<Family> families, std::uint32_t code) {
    for (const Family& family : families) {
        const auto* found = std::ranges::find(family.codes, code);
        if (code != 0 && found != family.codes.end())
            return PixelFormat{static_cast<Mosaic>(found - family.codes.begin()), family.bits, family.packing};
    }
    return std::nullopt;
}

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

#define LIGHTBENCH_TILES(prefix, suffix) \
    prefix##SRGGB##suffix, prefix##SGRBG##suffix, prefix##SGBRG##suffix, prefix##SBGGR##suffix

std::optional<PixelFormat> from_v4l2(std::uint32_t four_characters) {
    return look_up({{8, none, {LIGHTBENCH_TILES(V4L2_PIX_FMT_, 8), V4L2_PIX_FMT_GREY}},
                    {10, none, {LIGHTBENCH_TILES(V4L2_PIX_FMT_, 10), V4L2_PIX_FMT_Y10}},
                    {12, none, {LIGHTBENCH_TILES(V4L2_PIX_FMT_, 12), V4L2_PIX_FMT_Y12}},
                    {14, none, {LIGHTBENCH_TILES(V4L2_PIX_FMT_, 14), V4L2_PIX_FMT_Y14}},
                    {16, none, {LIGHTBENCH_TILES(V4L2_PIX_FMT_, 16), V4L2_PIX_FMT_Y16}},
                    {10, mipi, {LIGHTBENCH_TILES(V4L2_PIX_FMT_, 10P), V4L2_PIX_FMT_Y10P}},
                    {12, mipi, {LIGHTBENCH_TILES(V4L2_PIX_FMT_, 12P)}}},
                   four_characters);
}

std::optional<PixelFormat> from_media_bus(std::uint32_t code) {
    return look_up({{8, none, {LIGHTBENCH_TILES(MEDIA_BUS_FMT_, 8_1X8), MEDIA_BUS_FMT_Y8_1X8}},
                    {10, none, {LIGHTBENCH_TILES(MEDIA_BUS_FMT_, 10_1X10), MEDIA_BUS_FMT_Y10_1X10}},
                    {12, none, {LIGHTBENCH_TILES(MEDIA_BUS_FMT_, 12_1X12), MEDIA_BUS_FMT_Y12_1X12}},
                    {14, none, {LIGHTBENCH_TILES(MEDIA_BUS_FMT_, 14_1X14), MEDIA_BUS_FMT_Y14_1X14}},
                    {16, none, {LIGHTBENCH_TILES(MEDIA_BUS_FMT_, 16_1X16)}}},
                   code);
}

std::optional<PixelFormat> from_genicam(std::uint32_t code) {
    return look_up({{8, none, {0x01080009, 0x01080008, 0x0108000A, 0x0108000B, 0x01080001}},
                    {10, none, {0x0110000D, 0x0110000C, 0x0110000E, 0x0110000F, 0x01100003}},
                    {12, none, {0x01100011, 0x01100010, 0x01100012, 0x01100013, 0x01100005}},
                    {14, none, {0, 0, 0, 0, 0x01100025}},
                    {16, none, {0x0110002F, 0x0110002E, 0x01100030, 0x01100031, 0x01100007}},
                    {10, bit_stream, {0x010A0058, 0x010A0056, 0x010A0054, 0x010A0052, 0x010A0046}},
                    {12, bit_stream, {0x010C0059, 0x010C0057, 0x010C0055, 0x010C0053, 0x010C0047}},
                    {10, gige, {0x010C0027, 0x010C0026, 0x010C0028, 0x010C0029, 0x010C0004}},
                    {12, gige, {0x010C002B, 0x010C002A, 0x010C002C, 0x010C002D, 0x010C0006}}},
                   code);
}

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

}  // namespace lightbench::drivers::camera
