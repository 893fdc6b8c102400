#pragma once

#include "sim/bench/emulator.hpp"

namespace lightbench::virtual_bench {

/// Its port carries the 64-byte reports that USB would.
std::unique_ptr<Emulator> make_dlpc900(const yaml::Node& options, Wiring wiring);

/// Plane k is bit k of a pixel.
using DmdImage = Array2<std::uint32_t>;

/// An image in which a row that repeats the one above is kept once.
struct DmdRows {
    Shape shape;
    std::vector<std::uint32_t> pixels;
    std::vector<std::size_t> starts;  ///< Of each row.

    const std::uint32_t* row(int y) const { return pixels.data() + starts[y]; }
};

/// Reads an image with its header, as the controller would. It shares no code with the driver's encoder, and refuses
/// whatever the guide leaves open.
DmdRows decode_dlpc900_rows(std::string_view bytes);
DmdImage decode_dlpc900_image(std::string_view bytes);

/// Stands for a pattern of 0 and 1 in the emulator's state.
double fingerprint(const Array2<std::uint8_t>& pattern);

}  // namespace lightbench::virtual_bench
