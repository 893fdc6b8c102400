#include "drivers/thorlabs/text_codecs.hpp"

#include <fmt/format.h>

#include <array>

namespace lightbench::drivers {

std::optional<std::string> sc10::take_reply(std::string& received) {
    const auto end = received.find('>');
    if (end == std::string::npos) return std::nullopt;
    std::string lines = received.substr(0, end) + '\r';
    received.erase(0, end + 1);
    std::string reply;
    while (const auto line = take_line(lines)) reply += (reply.empty() ? "" : "\n") + *line;
    return reply;
}

std::optional<std::string> sc10::value_of(std::string_view reply, std::string_view command) {
    const auto lines = fields(reply, '\n');
    if (lines.front() != command) return std::nullopt;
    return lines.size() > 1 ? lines[1] : "";
}

std::string elliptec::move_command(char address, std::int32_t pulses) {
    return fmt::format("{}ma{:08X}", address, static_cast<std::uint32_t>(pulses));
}

std::optional<elliptec::Reply> elliptec::parse(std::string_view line) {
    if (line.size() < 5 || !hexadecimal(line.substr(0, 1))) return std::nullopt;
    Reply reply{line[0], std::string(line.substr(1, 2)), std::string(line.substr(3))};
    if (reply.kind == "IN") return reply;
    const std::size_t digits = reply.kind == "GS" || reply.kind == "GV" ? 2 : 8;
    const auto number = hexadecimal(reply.data);
    if (!number || reply.data.size() != digits) return std::nullopt;
    reply.number = static_cast<std::int32_t>(*number);
    return reply;
}

std::optional<elliptec::Info> elliptec::info_of(const Reply& reply) {
    if (reply.kind != "IN" || reply.data.size() != 30) return std::nullopt;
    const auto model = hexadecimal(reply.data.substr(0, 2));
    const auto pulses = hexadecimal(reply.data.substr(22));
    if (!model || !pulses) return std::nullopt;
    return Info{*model, reply.data.substr(2, 8), reply.data.substr(14, 2), *pulses};
}

std::string_view elliptec::status_text(std::int32_t status) {
    constexpr std::array texts{"no fault",
                               "a link timeout",
                               "a mechanical timeout",
                               "a bad command",
                               "a bad value",
                               "that it is isolated",
                               "that it has left isolation",
                               "a start-up fault",
                               "overheating",
                               "that it is busy",
                               "a sensor fault",
                               "a motor fault",
                               "a move out of its travel",
                               "overcurrent"};
    return status >= 0 && status < std::ssize(texts) ? texts.at(status) : "an unknown fault";
}

std::optional<std::string> mdt693::take_reply(std::string& received) {
    const auto value_end = received.find(']');
    const auto identity_end = received.find('\r', received.find("Serial#:"));
    const auto end = std::min(value_end, identity_end);
    if (end == std::string::npos) return std::nullopt;
    std::string reply = received.substr(0, end + 1);
    received.erase(0, end + 1);
    const auto start = reply.rfind('[');
    return end == value_end && start != std::string::npos ? reply.substr(start) : reply;
}

std::optional<double> mdt693::volts(std::string_view reply) {
    if (!reply.starts_with('[') || !reply.ends_with(']')) return std::nullopt;
    return decimal(reply.substr(1, reply.size() - 2));
}

std::optional<double> mdt693::voltage_limit(std::string_view reply) {
    constexpr std::array<double, 3> limits{75, 100, 150};
    const auto value = volts(reply);
    for (std::size_t index = 0; index < limits.size(); ++index) {
        if (value == limits.at(index) || value == static_cast<double>(index)) return limits.at(index);
    }
    return std::nullopt;
}

}  // namespace lightbench::drivers
