#pragma once

#include <algorithm>
#include <cwchar>
#include <locale>
#include <string_view>

namespace lightbench {

/// SQLite and protobuf both take it on trust that text is UTF-8, and what is not makes its readers fail.
inline bool is_utf8(std::string_view text) {
    if (std::ranges::all_of(text, [](unsigned char letter) { return letter < 0x80; })) return true;
    const auto& codec = std::use_facet<std::codecvt<char16_t, char8_t, std::mbstate_t>>(std::locale::classic());
    const auto* start = reinterpret_cast<const char8_t*>(text.data());
    std::mbstate_t state{};
    return codec.length(state, start, start + text.size(), text.size()) == std::ssize(text);
}

}  // namespace lightbench
