#include "drivers/crystal_technology/aotf_codec.hpp"

#include <cmath>

namespace lightbench::drivers::crystal_technology {

std::optional<std::string> take_reply(std::string& received) {
    std::erase(received, '\0');
    received.erase(0, received.find_first_not_of("* \r\n"));
    // A value that follows the prompt has none of its own. It begins with a capital, and our commands never do.
    const bool is_value = !received.empty() && received[0] >= 'A' && received[0] <= 'Z';
    // A star is also the wildcard; only at the start of a line is it the prompt.
    const auto end = is_value ? received.find_first_of("\r\n") : std::min(received.find("\n*"), received.find("\r*"));
    if (end == std::string::npos) return std::nullopt;
    std::string reply = received.substr(0, end);
    received.erase(0, end);
    return reply;
}

bool echoes(std::string_view reply, std::string_view command) {
    return reply.substr(0, reply.find_first_of("\r\n")) == command;
}

std::optional<std::string> serial_number(std::string_view reply) {
    const std::string_view number = word_after(reply, "Serial Number:");
    return number.empty() ? std::nullopt : std::optional(std::string(number));
}

std::optional<int> channel_value(std::string_view reply) { return whole_number(word_after(reply, "@")); }

std::optional<double> frequency(std::string_view reply) {
    constexpr double clock = 400;
    const auto word = whole_number(word_after(reply, "Ftw"));
    return word ? std::optional(std::ldexp(*word * clock, -32)) : std::nullopt;
}

std::optional<double> tuning_coefficient(std::string_view reply) { return decimal(word_after(reply, " is ")); }

}  // namespace lightbench::drivers::crystal_technology
