#include "drivers/ti/dlpc900_codec.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "drivers/bytes_codec.hpp"

namespace lightbench::drivers::dlpc900 {
namespace {

constexpr std::size_t header_size = 4;
constexpr std::size_t longest_packet = 512;
constexpr int answered = 0x40;
constexpr int failed = 0x20;

std::size_t packet_size(std::string_view bytes) { return header_size + read_little_endian<std::uint16_t>(bytes, 2); }
std::size_t in_whole_reports(std::size_t size) { return (size + report_size - 1) / report_size * report_size; }

std::string in_brief(std::string_view data) {
    if (data.size() > 16) return fmt::format(", {} bytes", data.size());
    std::string text;
    for (const unsigned char byte : data) text += fmt::format(" {:02X}", byte);
    return text;
}

}  // namespace

std::string name_of(Command command) {
    using enum Command;
    static const std::map<Command, std::string_view> names{
        {error_code, "error code"},
        {idle, "idle"},
        {versions, "versions"},
        {hardware_type, "hardware type"},
        {park, "park"},
        {hardware_status, "hardware status"},
        {main_status, "main status"},
        {display_mode, "display mode"},
        {trigger_out_1, "trigger out 1"},
        {trigger_out_2, "trigger out 2"},
        {run_control, "run control"},
        {begin_left_image, "begin image"},
        {left_image_data, "image data"},
        {begin_right_image, "begin right image"},
        {right_image_data, "right image data"},
        {invert, "invert"},
        {configure_table, "configure table"},
        {table_entry, "table entry"},
    };
    const auto found = names.find(command);
    return fmt::format("{:04X} ({})", static_cast<int>(command), found != names.end() ? found->second : "unknown");
}

std::string request(Access access, std::uint8_t sequence, Command command, std::string_view data) {
    std::string bytes{static_cast<char>(access), static_cast<char>(sequence)};
    bytes += little_endian(2 + std::ssize(data), 2) + little_endian(static_cast<int>(command), 2);
    bytes += data;
    bytes.resize(in_whole_reports(bytes.size()));
    return bytes;
}

std::optional<std::string> take_reply(std::string& received) {
    std::string_view rest = received;
    while (!rest.empty() &&
           ((rest[0] & answered) == 0 || (rest.size() >= header_size && packet_size(rest) > longest_packet))) {
        rest.remove_prefix(1);
    }
    // Each reply begins a report, and the rest of its last one may hold anything.
    const std::size_t reports = in_whole_reports(packet_size(rest));
    std::optional<std::string> message;
    if (rest.size() >= reports) message = rest.substr(0, packet_size(rest));
    received.erase(0, received.size() - rest.size() + (message ? reports : 0));
    return message;
}

Reply parse_reply(std::string_view message) {
    return {(read_little_endian<std::uint8_t>(message) & failed) != 0, read_little_endian<std::uint8_t>(message, 1),
            std::string(message.substr(std::min(header_size, message.size())))};
}

std::string encode(const Entry& entry) {
    constexpr int all_leds = 0x70;
    const int options = (entry.clear_after ? 0x01 : 0) | all_leds | (entry.waits_for_trigger ? 0x80 : 0);
    return little_endian(entry.index, 2) + little_endian(entry.exposure_us, 3) + little_endian(options, 1) +
           little_endian(entry.dark_us, 3) + '\0' + little_endian(entry.index / 24 | entry.index % 24 << 11, 2);
}

std::string_view error_text(int code) {
    static constexpr std::array texts{"no cause given",
                                      "wrong batch checksum",
                                      "device failure",
                                      "unknown command",
                                      "the controller does not fit the DMD",
                                      "not allowed in this mode",
                                      "bad parameter",
                                      "no such item",
                                      "out of memory",
                                      "bad compression type",
                                      "bad bit position",
                                      "image not in flash",
                                      "bad dark time",
                                      "bad signal delay",
                                      "bad exposure",
                                      "bad pattern number",
                                      "bad pattern definition",
                                      "bad image address"};
    return code >= 0 && code < std::ssize(texts) ? texts.at(code) : "internal error";
}

std::optional<std::string> take_described(std::string& stream, bool from_host) {
    if (!from_host) {
        const auto message = take_reply(stream);
        if (!message) return std::nullopt;
        const Reply reply = parse_reply(*message);
        return fmt::format("#{} {}{}", reply.sequence, reply.failed ? "failed" : "ok", in_brief(reply.data));
    }
    const std::size_t size = std::max(packet_size(stream), header_size + 2);
    if (stream.size() < in_whole_reports(size)) return std::nullopt;
    const std::string packet = stream.substr(0, size);
    stream.erase(0, in_whole_reports(size));
    return fmt::format("#{} {} {}{}", read_little_endian<std::uint8_t>(packet, 1),
                       (packet[0] & 0x80) != 0 ? "read" : "write",
                       name_of(static_cast<Command>(read_little_endian<std::uint16_t>(packet, header_size))),
                       in_brief(packet.substr(header_size + 2)));
}

}  // namespace lightbench::drivers::dlpc900
