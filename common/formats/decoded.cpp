#include "common/formats/decoded.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>

#include "common/limits.hpp"

namespace lightbench::formats {
namespace {

constexpr std::uint64_t longest_side = 1 << 20;
constexpr std::uint64_t most_images = 2'000'000;

struct Half {
    std::uint16_t bits;

    explicit operator float() const {
        const int exponent = (bits >> 10) & 31;
        const auto fraction = static_cast<float>(bits & 1023);
        const float size = exponent == 0    ? std::ldexp(fraction, -24)
                           : exponent == 31 ? NAN
                                            : std::ldexp(fraction + 1024, exponent - 25);
        return (bits >> 15) != 0 ? -size : size;
    }
};

template <class T>
void convert_as(const char* source, std::size_t stride, bool swapped, std::span<float> target) {
    for (float& value : target) {
        std::array<char, sizeof(T)> bytes;
        std::memcpy(bytes.data(), source, sizeof(T));
        if (swapped) std::ranges::reverse(bytes);
        value = static_cast<float>(std::bit_cast<T>(bytes));
        source += stride;
    }
}

}  // namespace

void convert(const char* source, std::size_t stride, NumberType type, std::span<float> target) {
    const bool swapped = type.big_endian != (std::endian::native == std::endian::big);
    const auto attempt = [&]<class T>(char kind, T) {
        if (type.kind != kind || type.bytes != sizeof(T)) return false;
        convert_as<T>(source, stride, swapped, target);
        return true;
    };
    const bool known = attempt('b', std::uint8_t{}) || attempt('u', std::uint8_t{}) || attempt('u', std::uint16_t{}) ||
                       attempt('u', std::uint32_t{}) || attempt('u', std::uint64_t{}) || attempt('i', std::int8_t{}) ||
                       attempt('i', std::int16_t{}) || attempt('i', std::int32_t{}) || attempt('i', std::int64_t{}) ||
                       attempt('f', Half{}) || attempt('f', float{}) || attempt('f', double{});
    if (!known) {
        throw Error(Cause::bad_input, fmt::format("numbers of type {}{} are not supported", type.kind, type.bytes),
                    "Save integers, or floats of up to 64 bits");
    }
}

Shape checked_shape(std::uint64_t images, std::uint64_t rows, std::uint64_t columns) {
    if (images == 0 || rows == 0 || columns == 0) throw Error(Cause::bad_input, "it holds no pixels", "Check the file");
    if (images > most_images || rows > longest_side || columns > longest_side ||
        static_cast<double>(images) * static_cast<double>(rows * columns) > limits::image_values) {
        throw Error(Cause::too_large, fmt::format("{} x {} x {} values are too many", images, rows, columns),
                    "Split or crop it: a file may hold 536 million values, in up to 2 million images");
    }
    return {static_cast<int>(rows), static_cast<int>(columns)};
}

Layout numpy_layout(std::vector<std::uint64_t> sizes, bool fortran_order) {
    if (sizes.empty() || sizes.size() > 3) {
        throw Error(Cause::bad_input, fmt::format("the array's shape is ({})", fmt::join(sizes, ", ")),
                    "Save (rows, columns) for an image, or (images, rows, columns) for a stack");
    }
    const bool is_stack = sizes.size() == 3;
    sizes.insert(sizes.begin(), 3 - sizes.size(), 1);
    const Shape shape = checked_shape(sizes[0], sizes[1], sizes[2]);
    if (fortran_order) return {sizes[0], shape, is_stack, 1, sizes[0], sizes[0] * sizes[1]};
    return {sizes[0], shape, is_stack, shape.size(), sizes[2], 1};
}

Layout matlab_layout(const std::vector<std::uint64_t>& sizes) {
    if (sizes.size() != 2 && sizes.size() != 3) {
        throw Error(Cause::bad_input, fmt::format("the array's size is {}", fmt::join(sizes, " x ")),
                    "Save rows x columns for an image, or rows x columns x images for a stack");
    }
    const bool is_stack = sizes.size() == 3;
    const Shape shape = checked_shape(is_stack ? sizes[2] : 1, sizes[0], sizes[1]);
    return {is_stack ? sizes[2] : 1, shape, is_stack, shape.size(), 1, sizes[0]};
}

Decoded images_in(const Layout& layout, NumberType type, std::size_t item, const char* real, const char* imaginary) {
    const auto read = [&](const char* start) {
        std::vector<Image> images;
        for (std::size_t index = 0; start != nullptr && index < layout.images; ++index) {
            Image& image = images.emplace_back(layout.shape);
            for (int y = 0; y < image.rows(); ++y) {
                convert(start + (index * layout.image_step + y * layout.row_step) * item, layout.column_step * item,
                        type, {image.row(y), image.row(y + 1)});
            }
        }
        return images;
    };
    return {.real = {read(real), layout.is_stack},
            .imaginary = read(imaginary),
            .notes = {.integers = type.kind != 'f'},
            .are_bytes = item == 1};
}

double count_of(const std::vector<std::uint64_t>& sizes) {
    return std::accumulate(sizes.begin(), sizes.end(), 1.0, std::multiplies());
}

double full_scale_of(char kind, int bits) { return kind == 'f' ? 1 : std::exp2(kind == 'i' ? bits - 1 : bits) - 1; }

Image grey_of(Image samples, int channels, double full_scale) {
    if (channels == 1) return samples;
    Image grey({samples.rows(), samples.columns() / channels});
    for (std::size_t index = 0; index < grey.size(); ++index) {
        const float* pixel = samples.data() + index * channels;
        if (channels >= 3 && (pixel[0] != pixel[1] || pixel[0] != pixel[2])) {
            throw Error(Cause::bad_input, "the image is in colour", "Save it as grey, or save the camera's raw mosaic");
        }
        if (channels % 2 == 0 && pixel[channels - 1] != static_cast<float>(full_scale)) {
            throw Error(Cause::bad_input, "the image has transparent pixels, which could mean black or white",
                        "Flatten it onto its background");
        }
        grey.data()[index] = pixel[0];
    }
    return grey;
}

Error damaged(std::string_view detail) {
    return {Cause::bad_input, fmt::format("the file is damaged ({})", detail), "Save or copy it again"};
}

}  // namespace lightbench::formats
