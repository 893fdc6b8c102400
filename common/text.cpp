#include "common/text.hpp"

#include <algorithm>
#include <array>

namespace lightbench {

std::string_view trimmed(std::string_view text) {
    constexpr std::array<std::string_view, 7> spaces{" ", "\t", "\r", "\n", "\u00A0", "\u2009", "\u202F"};
    for (std::size_t before = 0; before != text.size();) {
        before = text.size();
        for (const auto space : spaces) {
            if (text.starts_with(space)) text.remove_prefix(space.size());
            if (text.ends_with(space)) text.remove_suffix(space.size());
        }
    }
    return text;
}

std::string lowered(std::string_view text) {
    std::string result(text);
    std::ranges::transform(result, result.begin(), [](unsigned char letter) { return std::tolower(letter); });
    return result;
}

std::optional<bool> parse_switch(std::string_view text) {
    const std::string word = lowered(trimmed(text));
    if (word == "on" || word == "true" || word == "yes") return true;
    if (word == "off" || word == "false" || word == "no") return false;
    return std::nullopt;
}

std::string escaped_for_markup(std::string_view text) {
    std::string result;
    for (const char letter : text) {
        if (static_cast<unsigned char>(letter) < ' ' && letter != '\t' && letter != '\n' && letter != '\r') {
            result += "\uFFFD";  // XML has no way to write it, and refuses the whole file.
        } else if (std::string_view("&<>\"'").find(letter) == std::string_view::npos) {
            result += letter;
        } else {
            result += "&#" + std::to_string(int{letter}) + ";";
        }
    }
    return result;
}

}  // namespace lightbench
