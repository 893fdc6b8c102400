#include "drivers/text_codec.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace lightbench::drivers {
namespace {

std::string_view without(std::string_view text, std::string_view padding) {
    text.remove_prefix(std::min(text.find_first_not_of(padding), text.size()));
    return text.substr(0, text.find_last_not_of(padding) + 1);
}

template <class Number, class... Format>
std::optional<Number> whole_of(std::string_view text, Format... format) {
    Number value{};
    const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), value, format...);
    if (error != std::errc() || rest != text.data() + text.size()) return std::nullopt;
    return value;
}

}  // namespace

std::optional<std::string> take_line(std::string& received) {
    for (auto end = received.find_first_of("\r\n"); end != std::string::npos; end = received.find_first_of("\r\n")) {
        std::string line = received.substr(0, end);
        received.erase(0, end + 1);
        std::erase_if(line, [](unsigned char letter) { return letter < ' '; });
        if (!without(line, " ").empty()) return std::string(without(line, " "));
    }
    return std::nullopt;
}

std::optional<double> decimal(std::string_view reply) {
    reply = without(reply, " ");
    if (reply.starts_with('+')) reply.remove_prefix(1);
    const auto value = whole_of<double>(reply);
    return value && std::isfinite(*value) ? value : std::nullopt;
}

std::optional<int> whole_number(std::string_view reply) {
    reply = without(reply, " ");
    if (reply.starts_with('+')) reply.remove_prefix(1);
    return reply.starts_with('-') ? std::nullopt : whole_of<int>(reply);
}

std::optional<std::uint32_t> hexadecimal(std::string_view digits) { return whole_of<std::uint32_t>(digits, 16); }

std::optional<bool> flag(std::string_view reply) {
    const auto value = whole_number(reply);
    if (!value || *value > 1) return std::nullopt;
    return *value == 1;
}

std::string_view word_after(std::string_view reply, std::string_view label) {
    const auto start = reply.find(label);
    if (start == std::string_view::npos) return {};
    const std::string_view rest = without(reply.substr(start + label.size()), " ");
    return rest.substr(0, rest.find_first_of(" ,)\r\n"));
}

std::vector<std::string> fields(std::string_view reply, char separator) {
    std::vector<std::string> all;
    for (std::size_t start = 0; start <= reply.size();) {
        const auto end = std::min(reply.find(separator, start), reply.size());
        all.emplace_back(without(reply.substr(start, end - start), " \""));
        start = end + 1;
    }
    return all;
}

std::string escaped_for_prologix(std::string_view data) {
    constexpr char escape = 0x1B;
    std::string escaped;
    for (const char byte : data) {
        if (byte == '\r' || byte == '\n' || byte == escape || byte == '+') escaped += escape;
        escaped += byte;
    }
    return escaped;
}

}  // namespace lightbench::drivers
