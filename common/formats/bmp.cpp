#include <stb/stb_image.h>

#include <algorithm>
#include <memory>

#include "common/formats/decoded.hpp"

namespace lightbench::formats {
namespace {

/// stb takes missing bytes as zeros, so its reads are watched.
struct Source {
    std::string_view rest;
    bool ran_out = false;

    static int read(void* self, char* target, int size) {
        auto& source = *static_cast<Source*>(self);
        source.ran_out = source.ran_out || source.rest.empty();
        const auto count = static_cast<int>(source.rest.copy(target, size));
        skip(self, count);
        return count;
    }
    static void skip(void* self, int count) {
        std::string_view& rest = static_cast<Source*>(self)->rest;
        rest.remove_prefix(std::min<std::size_t>(count, rest.size()));
    }
    static int has_ended(void* self) { return static_cast<Source*>(self)->rest.empty() ? 1 : 0; }
};

}  // namespace

Decoded decode_bmp(std::string_view bytes) {
    constexpr std::size_t header_size_at = 14;
    constexpr std::size_t bits_at = 28;
    constexpr char os2_header_size = 12;
    constexpr stbi_io_callbacks callbacks{Source::read, Source::skip, Source::has_ended};
    int columns = 0;
    int rows = 0;
    int channels = 0;
    Source header{bytes};
    // stb loses the end of an OS/2 palette.
    if (stbi_info_from_callbacks(&callbacks, &header, &columns, &rows, &channels) == 0 || header.ran_out ||
        bytes[header_size_at] == os2_header_size) {
        throw Error(Cause::bad_input, "the BMP is compressed, damaged or in the form of OS/2",
                    "Save it as a Windows BMP without compression, or as PNG");
    }
    if (checked_shape(1, std::abs(std::int64_t{rows}), std::max(columns, 0)).size() / 8 > bytes.size())
        throw damaged("it ends early");
    Source source{bytes};
    const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
        stbi_load_from_callbacks(&callbacks, &source, &columns, &rows, &channels, 0), stbi_image_free);
    if (!pixels || source.ran_out) throw damaged(pixels ? "it ends early" : stbi_failure_reason());
    Image samples(checked_shape(1, rows, std::uint64_t{1} * columns * channels));
    std::copy_n(pixels.get(), samples.size(), samples.data());
    Decoded decoded{.real = {.full_scale = 255}, .notes = {.integers = true}};
    Image& image = decoded.real.images.emplace_back(grey_of(std::move(samples), channels, 255));
    // As in a PNG or a TIFF of one bit, so that the white of a binary layer is one step high.
    const auto is_grey = [](float value) { return value != 0 && value != 255; };
    if (bytes[bits_at] == 1 && std::ranges::none_of(image.values(), is_grey)) {
        for (float& value : image.values()) value /= 255;
        decoded.real.full_scale = 1;
    }
    return decoded;
}

}  // namespace lightbench::formats
