#pragma once

#include <optional>

#include "drivers/bytes_codec.hpp"

/// NKT Photonics Interbus, as in NKT's SDK Instruction Manual v2.1.15.
namespace lightbench::drivers::interbus {

enum class Type : std::uint8_t { nack, crc_error, busy, ack, read, write, set_bits, clear_bits, datagram, toggle_bits };

struct Telegram {
    std::uint8_t destination = 0;
    std::uint8_t source = 0;
    Type type = Type::nack;
    std::uint8_t address = 0;  ///< Of the register. A refusal may leave it out, and an Ack may give 0.
    std::string data;

    bool operator==(const Telegram&) const = default;
};

std::string encode(const Telegram& telegram);
/// Removes the first frame, with its delimiters.
std::optional<std::string> take_frame(std::string& received);
/// No value if the frame is malformed or its CRC is wrong.
std::optional<Telegram> decode(std::string_view frame);
std::string describe(std::string_view frame);

}  // namespace lightbench::drivers::interbus
