#pragma once

#include <optional>

#include "common/sensor.hpp"

namespace lightbench {

/// How pixels lie in bytes. Three of these hold 12 bits in 3 bytes, and a wrong choice still gives a picture.
enum class Packing {
    none,        ///< A byte, or a little-endian word with the value in its low bits.
    mipi,        ///< The high bytes of four 10-bit or two 12-bit pixels, then a byte of their low bits.
    bit_stream,  ///< GenICam's 10p and 12p: lowest bit first.
    gige,        ///< GigE Vision's 10Packed and 12Packed: a byte of low bits between two high bytes.
};

struct PixelFormat {
    Mosaic mosaic = Mosaic::mono;
    int bits = 8;
    Packing packing = Packing::none;

    bool operator==(const PixelFormat&) const = default;
};

/// Without padding. No value if the row would end inside a group of packed pixels.
std::optional<std::size_t> row_bytes(PixelFormat format, int columns);

/// `stride` is the distance between rows. No value if the bytes are too few, or a value has more than its bits.
std::optional<RawImage> unpack(std::string_view bytes, PixelFormat format, Shape shape, std::size_t stride);

}  // namespace lightbench
