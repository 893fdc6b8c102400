#include <algorithm>

#include "sim/bench/emulators/dlpc900.hpp"

namespace lightbench::virtual_bench {
namespace {

void require(bool holds, const char* otherwise) {
    if (!holds) throw Error(Cause::bad_input, otherwise);
}

class Reader {
public:
    explicit Reader(std::string_view bytes) : rest_(bytes) {}

    std::string_view take(std::size_t count) {
        require(count <= rest_.size(), "the image ends early");
        return std::exchange(rest_, rest_.substr(count)).substr(0, count);
    }
    int byte() { return static_cast<std::uint8_t>(take(1)[0]); }
    int word() {
        const int low = byte();
        return low + 256 * byte();
    }
    int count() {
        const int first = byte();
        return first < 128 ? first : first - 128 + 128 * byte();
    }
    std::uint32_t pixel() {
        const int high = byte();
        const int middle = byte();
        return high << 16 | middle << 8 | byte();
    }
    std::size_t left() const { return rest_.size(); }

private:
    std::string_view rest_;
};

std::uint32_t* add_row(DmdRows& image) {
    image.starts.push_back(image.pixels.size());
    image.pixels.resize(image.pixels.size() + image.shape.columns);
    return image.pixels.data() + image.starts.back();
}

void read_plain(Reader& reader, DmdRows& image) {
    for (int y = 0; y < image.shape.rows; ++y) {
        std::generate_n(add_row(image), image.shape.columns, [&] { return reader.pixel(); });
        reader.take((16 - 3 * image.shape.columns % 16) % 16);
    }
}

void read_enhanced_rle(Reader& reader, DmdRows& image) {
    const std::size_t columns = image.shape.columns;
    std::size_t done = 0;
    const auto advance = [&](int count) {
        require(done < image.shape.size() && done % columns + count <= columns, "a run crosses the end of a row");
        return std::exchange(done, done + count) % columns;
    };
    const auto claim = [&](int count) {
        const std::size_t x = advance(count);
        return x == 0 ? add_row(image) : image.pixels.data() + image.starts.back() + x;
    };
    while (true) {
        if (const int repeats = reader.count(); repeats > 0) {
            std::fill_n(claim(repeats), repeats, reader.pixel());
        } else if (const int literals = reader.count(); literals > 1) {
            std::generate_n(claim(literals), literals, [&] { return reader.pixel(); });
        } else if (literals == 0) {
            require(done % columns == 0, "a row ends early");
        } else if (const int copies = reader.count(); copies > 0) {
            require(done >= columns, "the first row copies from above");
            if (copies == image.shape.columns) {
                advance(copies);
                image.starts.push_back(image.starts.back());
            } else {
                std::uint32_t* into = claim(copies);
                std::copy_n(into - columns, copies, into);
            }
        } else {
            return require(done == image.shape.size(), "the image ends early");
        }
    }
}

}  // namespace

DmdRows decode_dlpc900_rows(std::string_view bytes) {
    Reader reader(bytes);
    require(reader.take(4) == "Spld", "the image has no signature");
    const int columns = reader.word();
    const int rows = reader.word();
    require(columns > 0 && rows > 0 && columns <= 4096 && rows <= 4096, "the image has no possible size");
    const std::size_t size_low = reader.word();
    const std::size_t size = size_low + 65536 * static_cast<std::size_t>(reader.word());
    reader.take(13);
    const int compression = reader.byte();
    reader.take(22);
    // Some programs count the header.
    require(size == reader.left() || size == bytes.size(), "the header has the wrong length");
    require(compression == 0 || compression == 2, "the compression is not emulated");
    DmdRows image{{rows, columns}};
    compression == 0 ? read_plain(reader, image) : read_enhanced_rle(reader, image);
    return image;
}

DmdImage decode_dlpc900_image(std::string_view bytes) {
    const DmdRows rows = decode_dlpc900_rows(bytes);
    DmdImage image(rows.shape);
    for (int y = 0; y < image.rows(); ++y) std::copy_n(rows.row(y), image.columns(), image.row(y));
    return image;
}

double fingerprint(const Array2<std::uint8_t>& pattern) {
    const std::string_view bytes(reinterpret_cast<const char*>(pattern.data()), pattern.size());
    return static_cast<double>(std::hash<std::string_view>()(bytes) % (1ULL << 48));
}

}  // namespace lightbench::virtual_bench
