#include "drivers/ti/image_codec.hpp"

#include <algorithm>
#include <array>

#include "drivers/bytes_codec.hpp"

namespace lightbench::drivers::dlpc900 {
namespace {

/// Plane k is bit k.
using Row = std::vector<std::uint32_t>;

enum Compression { none = 0, enhanced_rle = 2 };
constexpr std::size_t header_size = 48;

/// Gathers the planes' rows into pixels, through a byte for each eight planes so that the loops use wide vectors.
class Interleaver {
public:
    Interleaver(std::span<const Patch> planes, int left, int columns) : planes_(planes), left_(left) {
        octets_.fill(std::vector<std::uint8_t>(columns));
    }

    bool is_blank(int y) const {
        return std::ranges::none_of(planes_, [y](const Patch& patch) { return crosses(patch, y); });
    }

    void read(int y, Row& row) {
        const std::size_t columns = row.size();
        for (auto& octet : octets_) std::ranges::fill(octet, 0);
        for (std::size_t plane = 0; plane < planes_.size(); ++plane) {
            const Patch& patch = planes_[plane];
            const int first = std::max(patch.left, left_);
            const int count = std::min(patch.left + patch.values->columns(), left_ + static_cast<int>(columns)) - first;
            if (!crosses(patch, y) || count <= 0) continue;
            const std::uint8_t* mirrors = patch.values->row(y - patch.top) + (first - patch.left);
            std::uint8_t* octet = octets_.at(plane / 8).data() + (first - left_);
            const std::uint8_t bit = 1 << plane % 8;
            for (int x = 0; x < count; ++x) octet[x] |= mirrors[x] != 0 ? bit : 0;
        }
        const auto [low, middle, high] = std::array{octets_[0].data(), octets_[1].data(), octets_[2].data()};
        std::uint32_t* pixels = row.data();
        for (std::size_t x = 0; x < columns; ++x) pixels[x] = low[x] | middle[x] << 8 | high[x] << 16;
    }

private:
    static bool crosses(const Patch& patch, int y) { return y >= patch.top && y < patch.top + patch.values->rows(); }

    std::span<const Patch> planes_;
    int left_;
    std::array<std::vector<std::uint8_t>, 3> octets_;
};

char* put_count(char* out, int count) {
    if (count >= 128) *out++ = static_cast<char>(count | 0x80);
    *out++ = static_cast<char>(count >= 128 ? count >> 7 : count);
    return out;
}

char* put_pixels(char* out, const std::uint32_t* pixels, int count) {
    for (const std::uint32_t pixel : std::span(pixels, count)) {
        for (const int shift : {16, 8, 0}) *out++ = static_cast<char>(pixel >> shift);
    }
    return out;
}

char* put_copy(char* out, int count) {
    *out++ = 0;
    *out++ = 1;
    return put_count(out, count);
}

char* put_row(char* out, const std::uint32_t* row, const std::uint32_t* above, int columns) {
    for (int x = 0, end = 0; x < columns; x = end) {
        const auto copied = static_cast<int>(std::mismatch(row + x, row + columns, above + x).first - row);
        for (end = x + 1; end < columns && row[end] == row[x];) ++end;
        if (copied >= end) {
            end = copied;
            out = put_copy(out, end - x);
        } else if (end - x > 1) {
            out = put_pixels(put_count(out, end - x), row + x, 1);
        } else {
            while (end < columns && row[end] != above[end] && (end + 1 == columns || row[end] != row[end + 1])) ++end;
            // A lone pixel is a run of one, since 00 01 means a copy.
            if (end - x > 1) *out++ = 0;
            out = put_pixels(put_count(out, end - x), row + x, end - x);
        }
    }
    return out;
}

/// Where the guide and TI's own program differ, at offsets 24 and 29, this is what the program sends.
void write_header(std::string& image, int rows, int columns, Compression compression) {
    const std::string header = "Spld" + little_endian(columns, 2) + little_endian(rows, 2) +
                               little_endian(static_cast<std::int64_t>(image.size() - header_size), 4) +
                               std::string(8, '\xFF') + std::string{0, 0, 0, 0, 1, static_cast<char>(compression)} +
                               std::string{1, 0, 0, 1};
    image.replace(0, header.size(), header);
}

}  // namespace

std::string encode_image(std::span<const Patch> planes, Shape shape, int left) {
    const auto [rows, columns] = shape;
    const std::size_t plain_row = (3 * static_cast<std::size_t>(columns) + 15) / 16 * 16;
    const std::size_t plain_size = header_size + plain_row * rows;
    Interleaver interleaver(planes, left, columns);
    Row row(columns);
    Row above(columns, ~0U);  // Like no pixel, so that the first row copies nothing.
    std::string code(4 * static_cast<std::size_t>(columns) + 3, '\0');

    std::string image(header_size, '\0');
    for (int y = 0; y < rows && image.size() <= plain_size; ++y) {
        if (y > 0 && interleaver.is_blank(y) && interleaver.is_blank(y - 1)) {
            image.append(code.data(), put_copy(code.data(), columns));
            continue;
        }
        interleaver.read(y, row);
        image.append(code.data(), put_row(code.data(), row.data(), above.data(), columns));
        row.swap(above);
    }
    image += {0, 1, 0};
    const Compression compression = image.size() <= plain_size ? enhanced_rle : none;
    if (compression == none) {
        image.assign(plain_size, '\0');
        for (int y = 0; y < rows; ++y) {
            interleaver.read(y, row);
            put_pixels(image.data() + header_size + plain_row * y, row.data(), columns);
        }
    }
    write_header(image, rows, columns, compression);
    return image;
}

}  // namespace lightbench::drivers::dlpc900
