#include "drivers/usb/usbtmc_codec.hpp"

#include "drivers/bytes_codec.hpp"

namespace lightbench::drivers::usbtmc {
namespace {

constexpr std::size_t header_size = 12;
constexpr char message_out = 1;
constexpr char message_in = 2;
constexpr int end_of_message = 1;

std::string tagged(char kind, std::uint8_t tag) { return {kind, static_cast<char>(tag), static_cast<char>(~tag)}; }

std::string header(char kind, std::uint8_t tag, std::int64_t length, int flags) {
    return tagged(kind, tag) + '\0' + little_endian(length, 4) + little_endian(flags, 4);
}

}  // namespace

std::string message(std::uint8_t tag, std::string_view text) {
    std::string bytes = header(message_out, tag, std::ssize(text), end_of_message).append(text);
    bytes.resize((bytes.size() + 3) / 4 * 4);
    return bytes;
}

std::string reply_request(std::uint8_t tag, std::uint32_t most) { return header(message_in, tag, most, 0); }

Reply parse_reply(std::string_view transfer, std::uint8_t tag, std::uint32_t most) {
    if (!tagged(message_in, tag).starts_with(transfer.substr(0, 3))) return {Reply::State::foreign};
    if (transfer.size() < header_size) return {};
    const auto length = read_little_endian<std::uint32_t>(transfer, 4);
    if (length > most) return {Reply::State::foreign};
    if (transfer.size() < header_size + length) return {};
    return {Reply::State::whole, std::string(transfer.substr(header_size, length)),
            (transfer[8] & end_of_message) != 0};
}

}  // namespace lightbench::drivers::usbtmc
