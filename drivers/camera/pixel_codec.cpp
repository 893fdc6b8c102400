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

}  // namespace lightbench::drivers::camera
