#include "common/array_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>
#include <utility>

#include "common/file_part.hpp"
#include "common/formats/decoded.hpp"
#include "common/text.hpp"

namespace lightbench {
namespace {

using namespace std::string_view_literals;

/// HDF5 may follow a block of the writer's own, of 512 bytes or a larger power of two.
bool is_hdf5(std::string_view bytes) {
    for (std::size_t start = 0; start < bytes.size(); start = std::max<std::size_t>(512, 2 * start)) {
        if (bytes.substr(start).starts_with("\x89HDF\r\n\x1A\n")) return true;
    }
    return false;
}

/// By the first bytes, since names mislead. Only MATLAB's -v4 has no mark of its own.
formats::Decoded decode_by_content(std::string_view bytes, const std::string& name, formats::Part& part) {
    const auto starts = [&](auto... marks) { return (bytes.starts_with(marks) || ...); };
    if (starts("\x93NUMPY") && part.has("rows"))
        throw Error(Cause::bad_input, "an NPY file has a shape of its own", "Remove 'rows' from the file's name");
    if (part.has("rows")) return formats::decode_raw(bytes, part);
    if (starts("\x93NUMPY")) return formats::decode_npy(bytes);
    if (starts("\x89PNG")) return formats::decode_png(bytes);
    if (starts("II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv)) return formats::decode_tiff(bytes);
    if (starts("P2", "P3", "P5", "P6")) return formats::decode_pgm(bytes);
    if (starts("BM")) return formats::decode_bmp(bytes);
    if (starts("PK")) return formats::decode_npz(bytes, part);
    if (is_hdf5(bytes)) return formats::decode_hdf5(bytes, part);
    if (starts("MATLAB") || lowered(name).ends_with(".mat")) return formats::decode_mat(bytes, part);
    if (starts("\x1F\x8B") || (starts("\0\0"sv) && bytes.size() > 2 && bytes[2] >= 8 && bytes[2] <= 14))
        return formats::decode_idx(bytes);
    if (starts("\xFF\xD8")) {
        throw Error(Cause::bad_input, "this is a JPEG, whose compression alters the values", "Save PNG or TIFF");
    }
    if (bytes.empty()) throw Error(Cause::bad_input, "the file is empty", "Check that it was saved");
    throw Error(Cause::bad_input, "this is not an NPY, NPZ, MAT, HDF5, PNG, BMP, TIFF, DNG, PGM or IDX file",
                "If it is a raw dump, add its layout to its name, as in ':rows=480:columns=640:packing=uint16'");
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
        const File whole = file.set().open(whole_file(file.path()));
        formats::Part part(part_of(file.path()));
        formats::Decoded decoded = decode_by_content(whole.bytes(), whole.path(), part);
        formats::choose_pages(decoded, part);
        if (part.has("packing")) decoded = formats::unpack_bytes(decoded, part);
        part.refuse_rest();
        check(decoded.real.images);
        check(decoded.imaginary);
        return decoded;
    } catch (const Error& error) {
        throw error.at({file.path()});
    }
}

/// For the readers that return values alone, and so cannot pass on a raw frame's colour tile and black level.
formats::Decoded decode_picture(const File& file) {
    formats::Decoded decoded = decode(file);
    if (const Mosaic mosaic = decoded.notes.mosaic.value_or(Mosaic::mono); mosaic != Mosaic::mono) {
        throw Error(
            Cause::bad_input,
            fmt::format("it is a raw frame with the colour pattern {}, but a grey image is needed", name_of(mosaic)),
            "Take one colour from 'lightbench unmix', or use 'lightbench import'", {file.path()});
    }
    if (const auto black = std::exchange(decoded.notes.black, std::nullopt)) {
        Image& image = decoded.real.images.front();
        for (int y = 0; y < image.rows(); ++y) {
            for (int x = 0; x < image.columns(); ++x)
                image(y, x) = std::max(image(y, x) - black->at(y % 2 * 2 + x % 2), 0.0F);
        }
        decoded.real.full_scale -= std::ranges::max(*black);
    }
    return decoded;
}

formats::Decoded only_real(formats::Decoded decoded, const File& file) {
    if (!decoded.imaginary.empty()) {
        throw Error(Cause::bad_input, "the array is complex, but real values are needed",
                    "Save real values; a design takes a complex input with 'encodes: field'", {file.path()});
    }
    return decoded;
}

}  // namespace

bool names_an_image(const std::filesystem::path& path) {
    static const std::set<std::string> extensions{".png", ".tif", ".tiff", ".pgm", ".npy", ".bmp",
                                                  ".dng", ".npz", ".mat",  ".h5",  ".hdf5"};
    return extensions.contains(lowered(path.extension().string()));
}

ImageFile read_image_file(const File& file) {
    formats::Decoded decoded = only_real(decode_picture(file), file);
    return {std::move(decoded.notes), std::move(decoded.real)};
}

ImageFile read_frames(const File& file) {
    formats::Decoded decoded = only_real(decode(file), file);
    if (const auto packing = decoded.are_bytes ? formats::likely_packing(decoded.real.images.front()) : std::nullopt) {
        throw Error(
            Cause::bad_input, "its 8-bit values seem to be the bytes of deeper pixels",
            fmt::format("Add ':packing={}' to the file's name, or ':packing=uint8' if they are the pixels", *packing),
            {file.path()});
    }
    return {std::move(decoded.notes), std::move(decoded.real)};
}

Stack<float> read_images(const File& file) { return only_real(decode_picture(file), file).real; }

Stack<std::complex<float>> read_fields(const File& file) {
    const formats::Decoded decoded = decode_picture(file);
    const auto& [real, imaginary] = std::tie(decoded.real, decoded.imaginary);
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
    ImageFile images = read_image_file(file);
    return std::move(only_image(images, file));
}

}  // namespace lightbench
