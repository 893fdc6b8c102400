#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace lightbench::drivers {

/// The low `width` bytes of `value`, little-endian.
inline std::string little_endian(std::int64_t value, int width) {
    std::string bytes;
    for (int index = 0; index < width; ++index) bytes.push_back(static_cast<char>(value >> (8 * index)));
    return bytes;
}

/// The little-endian integer at `offset`. Bytes past the end count as zero.
template <class Integer>
Integer read_little_endian(std::string_view bytes, std::size_t offset = 0) {
    std::uint64_t value = 0;
    for (std::size_t index = 0; index < sizeof(Integer) && offset + index < bytes.size(); ++index) {
        value |= std::uint64_t{static_cast<std::uint8_t>(bytes[offset + index])} << (8 * index);
    }
    return static_cast<Integer>(value);
}

/// A fixed-width text field, without its padding or anything unprintable.
inline std::string text_field(std::string_view bytes) {
    std::string text(bytes.substr(0, bytes.find('\0')));
    std::erase_if(text, [](char letter) { return letter < ' ' || letter > '~'; });
    text.erase(text.find_last_not_of(' ') + 1);
    return text;
}

}  // namespace lightbench::drivers
