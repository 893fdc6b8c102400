#include <zlib.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <memory>

#include "common/formats/decoded.hpp"

namespace lightbench::formats {
namespace {

void skip_space_and_comments(std::string_view& text) {
    while (!text.empty() && (text[0] == '#' || std::isspace(static_cast<unsigned char>(text[0])) != 0)) {
        text.remove_prefix(text[0] == '#' ? std::min(text.find_first_of("\r\n"), text.size()) : 1);
    }
}

std::uint32_t take_number(std::string_view& text) {
    skip_space_and_comments(text);
    std::uint32_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc{}) throw damaged(text.empty() ? "it ends early" : "a number was expected");
    text.remove_prefix(end - text.data());
    return value;
}

Image take_pgm(std::string_view& bytes, std::size_t images_before, double& full_scale) {
    const bool plain = bytes[1] == '2' || bytes[1] == '3';
    const int channels = bytes[1] == '3' || bytes[1] == '6' ? 3 : 1;
    bytes.remove_prefix(2);
    const std::uint64_t columns = take_number(bytes);
    const std::uint64_t rows = take_number(bytes);
    full_scale = take_number(bytes);
    if (full_scale < 1 || full_scale > 65535) throw damaged("its white level is not from 1 to 65535");
    const Shape shape = checked_shape(images_before + 1, rows, columns * channels);
    const std::size_t item = !plain && full_scale > 255 ? 2 : 1;
    if (bytes.size() <= shape.size() * item) throw damaged("it ends early");
    Image samples(shape);
    if (plain) {
        for (float& value : samples.values()) value = static_cast<float>(take_number(bytes));
    } else {
        // One white space follows the header, but a program on Windows may have written CR LF.
        bytes.remove_prefix(bytes.starts_with("\r\n") && bytes.size() >= shape.size() * item + 2 ? 2 : 1);
        convert(&bytes.front(), item, {'u', item, true}, samples.values());
        bytes.remove_prefix(shape.size() * item);
    }
    if (std::ranges::max(samples.values()) > full_scale) {
        throw Error(Cause::bad_input, "some values lie above the file's white level, so its bytes may be swapped",
                    "Write PGM with the high byte first");
    }
    return grey_of(std::move(samples), channels, full_scale);
}

/// Up to `most` bytes.
std::string gunzip(std::string_view bytes, std::size_t most) {
    constexpr std::size_t piece = 1 << 20;
    z_stream stream{};
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
    stream.avail_in = bytes.size();
    inflateInit2(&stream, MAX_WBITS + 16);
    const std::unique_ptr<z_stream, int (*)(z_stream*)> guard(&stream, inflateEnd);
    std::string result;
    for (int status = Z_OK; status != Z_STREAM_END && stream.total_out < most;) {
        result.resize(std::min(most, stream.total_out + piece));
        stream.next_out = reinterpret_cast<Bytef*>(result.data() + stream.total_out);
        stream.avail_out = result.size() - stream.total_out;
        status = inflate(&stream, Z_NO_FLUSH);
        if (status != Z_OK && status != Z_STREAM_END)
            throw damaged(stream.msg != nullptr ? stream.msg : "it ends early");
    }
    result.resize(stream.total_out);
    return result;
}

struct IdxHeader {
    static constexpr std::size_t longest = 16;

    explicit IdxHeader(std::string_view bytes) {
        static const std::map<char, NumberType> types{{8, {'u', 1, true}},  {9, {'i', 1, true}},  {11, {'i', 2, true}},
                                                      {12, {'i', 4, true}}, {13, {'f', 4, true}}, {14, {'f', 8, true}}};
        if (!bytes.starts_with(std::string_view("\0\0", 2)))
            throw Error(Cause::bad_input, "only IDX files are read gzipped", "Unpack it");
        if (bytes.size() < 4 || !types.contains(bytes[2]) || bytes[3] < 1 || bytes[3] > 3)
            throw Error(Cause::bad_input, "this is not an IDX file of one to three dimensions", "Save it as NPY");
        type = types.at(bytes[2]);
        dimensions = static_cast<std::uint8_t>(bytes[3]);
        if (bytes.size() < start_of(0)) throw damaged("it ends early");
        std::vector<std::uint64_t> sizes(3 - dimensions, 1);
        for (std::size_t axis = 0; axis < dimensions; ++axis) {
            std::uint64_t& size = sizes.emplace_back();
            for (const std::uint8_t byte : bytes.substr(4 + 4 * axis, 4)) size = size << 8 | byte;
        }
        images = sizes[0];
        shape = checked_shape(images, sizes[1], sizes[2]);
    }

    std::size_t start_of(std::size_t image) const { return 4 + 4 * dimensions + image * shape.size() * type.bytes; }

    NumberType type;
    std::size_t dimensions;
    std::size_t images;
    Shape shape;
};

}  // namespace

Decoded decode_pgm(std::string_view bytes) {
    Decoded decoded{.notes = {.integers = true}};
    do {
        decoded.real.images.push_back(take_pgm(bytes, decoded.real.images.size(), decoded.real.full_scale));
        skip_space_and_comments(bytes);
    } while (bytes.starts_with("P5") || bytes.starts_with("P2"));
    if (!bytes.empty()) {
        throw Error(Cause::bad_input, "it has more data than its header describes",
                    "Check its width and height, and that 16-bit values have a white level over 255");
    }
    decoded.real.is_stack = decoded.real.images.size() > 1;
    return decoded;
}

Decoded decode_idx(std::string_view bytes) {
    if (bytes.starts_with("\x1F\x8B")) {
        const IdxHeader header(gunzip(bytes, IdxHeader::longest));
        // With room for one byte more, it goes on to the checksum.
        return decode_idx(gunzip(bytes, header.start_of(header.images) + 1));
    }
    const IdxHeader header(bytes);
    if (bytes.size() < header.start_of(header.images)) throw damaged("it ends early");
    Decoded decoded{{{}, header.dimensions == 3, header.type.kind == 'u' ? 255.0 : 1.0}};
    decoded.notes.integers = header.type.kind != 'f';
    for (std::size_t index = 0; index < header.images; ++index) {
        convert(bytes.data() + header.start_of(index), header.type.bytes, header.type,
                decoded.real.images.emplace_back(header.shape).values());
    }
    return decoded;
}

}  // namespace lightbench::formats
