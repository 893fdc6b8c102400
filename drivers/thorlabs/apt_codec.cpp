#include "drivers/thorlabs/apt_codec.hpp"

#include <fmt/format.h>

#include <map>

namespace lightbench::drivers::apt {
namespace {

constexpr std::size_t header_size = 6;
constexpr std::uint8_t has_data = 0x80;

std::uint8_t byte_at(std::string_view bytes, std::size_t index) {
    return read_little_endian<std::uint8_t>(bytes, index);
}

/// Some units put 0 in an address.
bool is_address(std::uint8_t byte) {
    return byte <= host || byte == rack || byte == single_unit || (byte >= first_bay && byte < first_bay + 10);
}

bool is_plausible(std::string_view header) {
    const auto id = read_little_endian<std::uint16_t>(header);
    const bool is_long = (byte_at(header, 4) & has_data) != 0;
    // No id ends in a zero byte below 0x0500, which is how a stray NUL before a header would read.
    const bool stray_nul = byte_at(header, 0) == 0 && id < 0x0500;
    return id < 0x1000 && !stray_nul && is_address(byte_at(header, 4) & ~has_data) && is_address(byte_at(header, 5)) &&
           (!is_long || byte_at(header, 3) == 0);
}

}  // namespace

Message short_message(Id id, std::uint8_t destination, std::uint8_t second) {
    return {id, destination, host, 1, second};
}

Message long_message(Id id, std::uint8_t destination, std::string_view after_channel) {
    return {id, destination, host, 0, 0, little_endian(1, 2).append(after_channel)};
}

std::string encode(const Message& message) {
    const bool is_long = !message.data.empty();
    return little_endian(static_cast<std::uint16_t>(message.id), 2) +
           little_endian(is_long ? std::ssize(message.data) : message.first | message.second << 8, 2) +
           little_endian(message.destination | (is_long ? has_data : 0), 1) + little_endian(message.source, 1) +
           message.data;
}

std::optional<std::string> take_message(std::string& received) {
    std::size_t start = 0;
    while (received.size() >= start + header_size && !is_plausible(std::string_view(received).substr(start))) ++start;
    received.erase(0, start);
    const std::size_t size = header_size + ((byte_at(received, 4) & has_data) != 0 ? byte_at(received, 2) : 0);
    if (received.size() < size) return std::nullopt;
    std::string message = received.substr(0, size);
    received.erase(0, size);
    return message;
}

Message decode(std::string_view bytes) {
    Message message{static_cast<Id>(read_little_endian<std::uint16_t>(bytes)),
                    static_cast<std::uint8_t>(byte_at(bytes, 4) & ~has_data), byte_at(bytes, 5)};
    if (bytes.size() > header_size) {
        message.data = bytes.substr(header_size);
    } else {
        message.first = byte_at(bytes, 2);
        message.second = byte_at(bytes, 3);
    }
    return message;
}

Info info_of(const Message& message) {
    const std::string_view data = message.data;
    if (data.size() < 17) return {};
    return {read_little_endian<std::uint32_t>(data), text_field(data.substr(4, 8)),
            fmt::format("{}.{}.{}", byte_at(data, 16), byte_at(data, 15), byte_at(data, 14)),
            read_little_endian<std::uint16_t>(data, 78)};
}

std::optional<std::string> fault_of(const Message& message) {
    if (message.id == Id::fault_text && message.data.size() > 4) return text_field(message.data.substr(4));
    if (message.id == Id::fault) return fmt::format("code {}", message.first);
    return std::nullopt;
}

std::string describe(std::string_view bytes) {
    static const std::map<int, std::string_view> names{
        {0x0005, "info?"},        {0x0006, "info"},
        {0x0012, "stop updates"}, {0x0018, "start-up notice"},
        {0x0060, "bay?"},         {0x0061, "bay"},
        {0x0080, "fault"},        {0x0081, "fault"},
        {0x0429, "status?"},      {0x042A, "status"},
        {0x0443, "home"},         {0x0444, "homed"},
        {0x0448, "move by"},      {0x0453, "move to"},
        {0x0464, "moved"},        {0x0465, "stop"},
        {0x0466, "stopped"},      {0x0481, "stepper status"},
        {0x0491, "servo status"}, {0x0492, "keep-alive"},
        {0x0650, "travel?"},      {0x0651, "travel"},
        {0x0660, "status?"},      {0x0661, "piezo status"},
        {0x0662, "keep-alive"},   {0x065B, "status?"},
        {0x065C, "piezo status"}, {0x04FE, "set actuator"},
        {0x046A, "jog"},
    };
    static const std::map<int, std::string_view> settings{
        {0x0210, "enable"},         {0x0410, "position"},      {0x0413, "velocity"},      {0x0423, "limit switches"},
        {0x043A, "backlash"},       {0x0440, "homing"},        {0x0640, "piezo loop"},    {0x0643, "piezo voltage"},
        {0x0646, "piezo position"}, {0x0680, "voltage limit"}, {0x0426, "current"},       {0x04A0, "servo gains"},
        {0x04F4, "bow index"},      {0x0529, "stepper loop"},  {0x04C0, "solenoid mode"}, {0x04CB, "solenoid"},
        {0x07D4, "voltage limit"},
    };
    const Message message = decode(bytes);
    const int id = static_cast<int>(message.id);
    std::string name = names.contains(id) ? std::string(names.at(id)) : fmt::format("message {:04X}", id);
    if (settings.contains(id)) name = fmt::format("set {}", settings.at(id));
    if (settings.contains(id - 1)) name = fmt::format("{}?", settings.at(id - 1));
    if (settings.contains(id - 2)) name = settings.at(id - 2);

    std::string text = fmt::format("{:02X} to {:02X}: {}", message.source, message.destination, name);
    if (const auto fault = fault_of(message)) return text + " " + *fault;
    if (message.id == Id::info) return fmt::format("{} {} {}", text, info_of(message).model, info_of(message).serial);
    if (message.second != 0) text += fmt::format(" {}", message.second);
    for (std::size_t at = 2; at < message.data.size(); at += 4) {
        text += fmt::format(" {}", read_little_endian<std::int32_t>(message.data, at));
    }
    return text;
}

}  // namespace lightbench::drivers::apt
