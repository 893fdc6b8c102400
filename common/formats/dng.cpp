// DNG is a TIFF whose tags describe the sensor.
#include <algorithm>

#include "common/formats/tiff.hpp"

namespace lightbench::formats {
namespace {

/// The first page is often a preview, with the frame in a page below it.
void enter_frame(const Tiff& tiff) {
    std::uint16_t count = 0;
    const std::uint64_t* offsets = nullptr;
    TIFFGetField(tiff.get(), TIFFTAG_SUBIFD, &count, &offsets);
    for (const std::uint64_t offset : std::vector(offsets, offsets + count)) {
        if (is_preview(tiff)) tiff.require(TIFFSetSubDirectory(tiff.get(), offset) == 1);
    }
    if (is_preview(tiff)) throw Error(Cause::bad_input, "its pages are only previews", "Save the raw frame in it");
}

/// Without the masked border. The colour tile and the black levels start at its corner.
Image active_area(const Tiff& tiff, Image whole) {
    const std::vector<double> area = tiff.numbers(TIFFTAG_ACTIVEAREA);
    if (area.size() != 4) return whole;
    if (area[0] >= area[2] || area[1] >= area[3] || area[2] > whole.rows() || area[3] > whole.columns())
        throw damaged("its active area lies outside the frame");
    const auto top = static_cast<int>(area[0]);
    const auto left = static_cast<int>(area[1]);
    Image active({static_cast<int>(area[2]) - top, static_cast<int>(area[3]) - left});
    for (int y = 0; y < active.rows(); ++y) std::copy_n(&whole(top + y, left), active.columns(), active.row(y));
    return active;
}

void linearize(const Tiff& tiff, Image& image) {
    const std::vector<double> table = tiff.numbers(TIFFTAG_LINEARIZATIONTABLE);
    if (table.empty()) return;
    const auto last = static_cast<float>(table.size() - 1);
    for (float& value : image.values())
        value = static_cast<float>(table[static_cast<std::size_t>(value > 0 ? std::min(value, last) : 0)]);
}

std::optional<std::array<float, 4>> black_of(const Tiff& tiff) {
    const std::vector<double> levels = tiff.numbers(TIFFTAG_BLACKLEVEL);
    if (levels.empty()) return std::nullopt;
    std::vector<double> tile = tiff.numbers(TIFFTAG_BLACKLEVELREPEATDIM);
    if (tile.size() != 2 || std::ranges::count(levels, levels[0]) == std::ssize(levels)) tile = {1, 1};
    const auto varies = [&](std::uint32_t tag) {
        return std::ranges::any_of(tiff.numbers(tag), [](double change) { return change != 0; });
    };
    const auto is_small = [](double side) { return side == 1 || side == 2; };
    if (!std::ranges::all_of(tile, is_small) || tile[0] * tile[1] > static_cast<double>(levels.size()) ||
        varies(TIFFTAG_BLACKLEVELDELTAH) || varies(TIFFTAG_BLACKLEVELDELTAV)) {
        throw Error(Cause::bad_input, "its black level varies across the sensor",
                    "Save the counts as TIFF, and give a dark frame");
    }
    const auto rows = static_cast<std::size_t>(tile[0]);
    const auto columns = static_cast<std::size_t>(tile[1]);
    std::array<float, 4> cell{};
    for (std::size_t index = 0; index < cell.size(); ++index)
        cell[index] = static_cast<float>(levels[index / 2 % rows * columns + index % columns]);
    return cell;
}

}  // namespace

std::optional<Mosaic> mosaic_of(const Tiff& tiff) {
    const std::vector<double> pattern = tiff.numbers(TIFFTAG_CFAPATTERN);
    if (tiff.tag<std::uint16_t>(TIFFTAG_PHOTOMETRIC) != PHOTOMETRIC_CFA || pattern.empty()) return std::nullopt;
    std::vector<double> colours = tiff.numbers(TIFFTAG_CFAPLANECOLOR);
    if (colours.empty()) colours = {0, 1, 2};
    std::string name;
    for (const double plane : pattern) {
        const double colour =
            plane < static_cast<double>(colours.size()) ? colours[static_cast<std::size_t>(plane)] : 3;
        name += colour < 3 ? "RGB"[static_cast<int>(colour)] : '?';
    }
    // Some cameras without colour filters give all four pixels one colour.
    if (name.find_first_not_of(name[0]) == name.npos) return Mosaic::mono;
    for (const Mosaic mosaic : {Mosaic::rggb, Mosaic::grbg, Mosaic::gbrg, Mosaic::bggr}) {
        if (name == name_of(mosaic)) return mosaic;
    }
    throw Error(Cause::bad_input, "its colour tile is not one of RGGB, GRBG, GBRG and BGGR",
                "Use a Bayer or a monochrome sensor");
}

Decoded decode_dng(const Tiff& tiff) {
    enter_frame(tiff);
    const bool is_mosaic = tiff.tag<std::uint16_t>(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_CFA;
    Decoded decoded{.notes = {.integers = tiff.tag<std::uint16_t>(TIFFTAG_SAMPLEFORMAT) != SAMPLEFORMAT_IEEEFP,
                              .mosaic = is_mosaic ? mosaic_of(tiff) : Mosaic::mono,
                              .black = black_of(tiff)}};
    linearize(tiff, decoded.real.images.emplace_back(active_area(tiff, read_stored(tiff, decoded.real.full_scale))));
    if (const auto white = tiff.numbers(TIFFTAG_WHITELEVEL); !white.empty() && white[0] > 0)
        decoded.real.full_scale = white[0];
    return decoded;
}

}  // namespace lightbench::formats
