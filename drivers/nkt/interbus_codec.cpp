#include "drivers/nkt/interbus_codec.hpp"

#include <fmt/format.h>

#include <array>
#include <boost/crc.hpp>

namespace lightbench::drivers::interbus {
namespace {

constexpr char start = 0x0D;
constexpr char end = 0x0A;
constexpr char escape = 0x5E;
constexpr char escape_offset = 0x40;

std::uint16_t crc_of(std::string_view bytes) {
    boost::crc_xmodem_t crc;
    crc.process_bytes(bytes.data(), bytes.size());
    return crc.checksum();
}

}  // namespace

std::string encode(const Telegram& telegram) {
    std::string body{static_cast<char>(telegram.destination), static_cast<char>(telegram.source),
                     static_cast<char>(telegram.type), static_cast<char>(telegram.address)};
    body += telegram.data;
    const std::uint16_t crc = crc_of(body);
    body += {static_cast<char>(crc >> 8), static_cast<char>(crc)};
    std::string frame{start};
    for (const char byte : body) {
        const bool special = byte == start || byte == end || byte == escape;
        if (special) frame += escape;
        frame += special ? static_cast<char>(byte + escape_offset) : byte;
    }
    return frame + end;
}

std::optional<std::string> take_frame(std::string& received) {
    for (auto last = received.find(end); last != std::string::npos; last = received.find(end)) {
        const std::string line = received.substr(0, last + 1);
        received.erase(0, last + 1);
        if (const auto first = line.rfind(start); first != std::string::npos) return line.substr(first);
    }
    return std::nullopt;
}

std::optional<Telegram> decode(std::string_view frame) {
    if (!frame.starts_with(start) || !frame.ends_with(end)) return std::nullopt;
    std::string body;
    for (std::size_t index = 1; index + 1 < frame.size(); ++index) {
        body += frame[index] == escape ? static_cast<char>(frame[++index] - escape_offset) : frame[index];
    }
    if (body.size() < 5 || crc_of(body) != 0) return std::nullopt;
    body.resize(body.size() - 2);
    const auto byte = [&](std::size_t index) { return read_little_endian<std::uint8_t>(body, index); };
    if (byte(2) > static_cast<std::uint8_t>(Type::toggle_bits)) return std::nullopt;
    return Telegram{byte(0), byte(1), static_cast<Type>(byte(2)), byte(3), body.size() > 4 ? body.substr(4) : ""};
}

std::string describe(std::string_view frame) {
    constexpr std::array names{"nack",  "CRC error", "busy",       "ack",      "read",
                               "write", "set bits",  "clear bits", "datagram", "toggle bits"};
    const auto telegram = decode(frame);
    if (!telegram) return "corrupt telegram";
    std::string text = fmt::format("{:02X} to {:02X}: {}, register {:02X}", telegram->source, telegram->destination,
                                   names.at(static_cast<std::size_t>(telegram->type)), telegram->address);
    if (!telegram->data.empty()) text += fmt::format(" = {}", read_little_endian<std::uint32_t>(telegram->data));
    if (telegram->data.size() > 4) text += fmt::format(" ({} bytes)", telegram->data.size());
    return text;
}

}  // namespace lightbench::drivers::interbus
