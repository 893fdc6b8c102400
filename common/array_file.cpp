#include "common/array_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "common/formats/decoded.hpp"
#include "common/text.hpp"

namespace lightbench {
namespace {

using namespace std::string_view_literals;

/// By the first bytes, since names mislead.
formats::Decoded decode_by_content(std::string_view bytes) {
    const auto starts = [&](auto... marks) { return (bytes.starts_with(marks) || ...); };
    if (starts("\x93NUMPY")) return formats::decode_npy(bytes);
    if (starts("\x89PNG")) return formats::decode_png(bytes);
    if (starts("II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv)) return formats::decode_tiff(bytes);
    if (starts("P2", "P3", "P5", "P6")) return formats::decode_pgm(bytes);
    if (starts("\0\0"sv, "\x1F\x8B")) return formats::decode_idx(bytes);
    if (starts("PK")) throw Error(Cause::bad_input, "this is a ZIP or NPZ archive", "Save one array with numpy.save");
    if (starts("\xFF\xD8")) {
        throw Error(Cause::bad_input, "this is a JPEG, whose compression alters the values", "Save PNG or TIFF");
    }
    throw Error(Cause::bad_input,
                bytes.empty() ? "the file is empty" : "this is not an NPY, PNG, TIFF, PGM or IDX file",
                "Save the image in one of those formats");
}

void check(const std::vector<Image>& images) {
    for (const Image& image : images) {
        if (image.shape() != images.front().shape()) {
            throw Error(Cause::bad_input, "its pages differ in size", "Save them as separate files");
        }
        const auto bad = std::ranges::find_if(image.values(), [](float value) { return !std::isfinite(value); });
        if (bad == image.values().end()) continue;
        const auto index = bad - image.values().begin();
        throw Error(Cause::bad_input,
                    fmt::format("the value at row {}, column {}{} is not finite", index / image.columns(),
                                index % image.columns(),
                                images.size() > 1 ? fmt::format(" of image {}", &image - images.data()) : ""),
                    "Replace NaN, infinity and values beyond 3e38");
    }
}

formats::Decoded decode(const File& file) {
    try {
        formats::Decoded decoded = decode_by_content(file.bytes());
        check(decoded.real.images);
        check(decoded.imaginary);
        return decoded;
    } catch (const Error& error) {
        throw error.at({file.path()});
    }
}

}  // namespace

bool names_an_image(const std::filesystem::path& path) {
    static const std::set<std::string> extensions{".png", ".tif", ".tiff", ".pgm", ".npy"};
    return extensions.contains(lowered(path.extension().string()));
}

Stack<float> read_images(const File& file) {
    formats::Decoded decoded = decode(file);
    if (!decoded.imaginary.empty()) {
        throw Error(Cause::bad_input, "the array is complex, but real values are needed",
                    "Save real values; a design takes a complex input with 'encodes: field'", {file.path()});
    }
    return std::move(decoded.real);
}

Stack<std::complex<float>> read_fields(const File& file) {
    const auto [real, imaginary] = decode(file);
    Stack<std::complex<float>> fields{{}, real.is_stack, real.full_scale};
    for (std::size_t index = 0; index < real.images.size(); ++index) {
        Field& field = fields.images.emplace_back(real.images[index].shape());
        for (std::size_t i = 0; i < field.size(); ++i) {
            field.data()[i] = {real.images[index].data()[i], imaginary.empty() ? 0 : imaginary[index].data()[i]};
        }
    }
    return fields;
}

Image read_image(const File& file) {
    Stack<float> stack = read_images(file);
    if (stack.images.size() > 1) {
        throw Error(Cause::bad_input, fmt::format("it holds {} images, but one is needed", stack.images.size()),
                    "Save a single grey image, as (rows, columns)", {file.path()});
    }
    return std::move(stack.images.front());
}

}  // namespace lightbench
