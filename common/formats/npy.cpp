#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>

#include "common/formats/decoded.hpp"
#include "common/text.hpp"

namespace lightbench {
namespace formats {
namespace {

/// What follows `key` in the header, which is a Python dictionary.
std::string_view after_key(std::string_view header, std::string_view key) {
    const auto colon = header.find(':', header.find(key));
    if (colon == header.npos) throw damaged(fmt::format("its header has no {}", key));
    return trimmed(header.substr(colon + 1));
}

std::vector<std::uint64_t> shape_in(std::string_view header) {
    std::string_view text = after_key(header, "shape");
    text = text.substr(0, text.find(')'));
    std::vector<std::uint64_t> shape;
    for (std::size_t start = 0; (start = text.find_first_of("-0123456789")) != text.npos;) {
        const auto [end, error] = std::from_chars(text.data() + start, text.data() + text.size(), shape.emplace_back());
        if (error != std::errc{}) throw damaged("its shape cannot be read");
        text.remove_prefix(end - text.data());
    }
    return shape;
}

NumberType type_in(std::string_view header) {
    const std::string_view text = after_key(header, "descr");
    if (text.size() < 5 || text.starts_with('[') || std::string_view("buifc").find(text[2]) == text.npos) {
        throw Error(Cause::bad_input, "the array does not hold plain numbers", "Save it as array.astype('float32')");
    }
    NumberType type{text[2], 0, text[1] == '>'};
    std::from_chars(text.data() + 3, text.data() + text.size(), type.bytes);
    if (type.bytes == 0 || type.bytes > 32) throw damaged("its type cannot be read");
    return type;
}

}  // namespace

Decoded decode_npy(std::string_view bytes) {
    if (bytes.size() < 12) throw damaged("it ends early");
    const std::size_t length_bytes = bytes[6] == 1 ? 2 : 4;
    std::size_t length = 0;
    for (std::size_t i = 0; i < length_bytes; ++i)
        length |= std::size_t{static_cast<std::uint8_t>(bytes[8 + i])} << 8 * i;
    bytes.remove_prefix(8 + length_bytes);
    if (length > bytes.size()) throw damaged("it ends early");
    const std::string_view header = bytes.substr(0, length);
    bytes.remove_prefix(length);

    NumberType type = type_in(header);
    const Layout layout = numpy_layout(shape_in(header), after_key(header, "fortran_order").starts_with("True"));
    const std::size_t item = type.bytes;
    if (bytes.size() < layout.images * layout.shape.size() * item) throw damaged("it ends early");
    const bool complex = type.kind == 'c';
    if (complex) type = {'f', item / 2, type.big_endian};
    const char* values = bytes.data();
    return images_in(layout, type, item, values, complex ? values + type.bytes : nullptr);
}

}  // namespace formats

std::string npy_header(const std::vector<std::size_t>& shape, std::string_view type) {
    constexpr std::size_t preamble = 10;
    constexpr std::size_t alignment = 64;
    std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                     std::endian::native == std::endian::little ? '<' : '>', type,
                                     fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
    header.append(alignment - 1 - (preamble + header.size()) % alignment, ' ') += '\n';
    return std::string("\x93NUMPY\x01\x00", 8) + static_cast<char>(header.size()) +
           static_cast<char>(header.size() >> 8) + header;
}

std::string encode_npy(std::span<const float> values, const std::vector<std::size_t>& shape) {
    return npy_header(shape, "f4").append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

void write_npy(const std::filesystem::path& path, std::span<const float> values,
               const std::vector<std::size_t>& shape) {
    write_file(path, {npy_header(shape, "f4"), {reinterpret_cast<const char*>(values.data()), values.size_bytes()}});
}

}  // namespace lightbench
