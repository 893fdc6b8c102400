#include "drivers/camera/framing.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace lightbench::drivers::camera {

Shape shape_of(const yaml::Node& pixels) {
    const auto sides = pixels.items(2);
    return {static_cast<int>(sides[0].integer(2, longest_side)), static_cast<int>(sides[1].integer(2, longest_side))};
}

Framing::Framing(const yaml::Node& options) : pitch_(options["pitch"].as<Length>()) {
    if (pitch_ <= 0_um) options["pitch"].fail("the pitch must be above zero", "Give it as in 1.12 um");
    if (const auto region = options.find("region")) {
        region->allow_keys({"top", "left", "pixels"});
        region_ = {static_cast<int>((*region)["top"].integer(0, longest_side)),
                   static_cast<int>((*region)["left"].integer(0, longest_side)), shape_of((*region)["pixels"])};
        region_place_ = region->place();
    }
    if (const auto flip = options.find("flip")) {
        const std::size_t choice = flip->choice({"none", "left-right", "top-bottom", "both"});
        flip_columns_ = (choice & 1) != 0;
        flip_rows_ = (choice & 2) != 0;
    }
}

Region Framing::region_within(Region available) const {
    const Region kept = region_.value_or(available);
    if (kept.top < available.top || kept.left < available.left ||
        kept.top + kept.shape.rows > available.top + available.shape.rows ||
        kept.left + kept.shape.columns > available.left + available.shape.columns) {
        throw Error(Cause::out_of_range, "the region reaches beyond the camera's frame",
                    fmt::format("Keep it within {} x {} pixels from row {}, column {}", available.shape.rows,
                                available.shape.columns, available.top, available.left),
                    region_place_);
    }
    return kept;
}

SensorFormat Framing::format_of(Region delivered, PixelFormat pixels) const {
    const Region kept = region_within(delivered);
    // The delivered pixel that becomes the first names the tile.
    const int row = kept.top - delivered.top + (flip_rows_ ? kept.shape.rows - 1 : 0);
    const int column = kept.left - delivered.left + (flip_columns_ ? kept.shape.columns - 1 : 0);
    const auto shifted = static_cast<Mosaic>(static_cast<int>(pixels.mosaic) ^ (column % 2) ^ (row % 2 * 2));
    return {kept.shape, pixels.mosaic == Mosaic::mono ? Mosaic::mono : shifted, pixels.bits, pitch_, kept.top,
            kept.left};
}

RawImage Framing::apply(RawImage frame, Region delivered) const {
    const Region kept = region_within(delivered);
    if (kept == delivered && !flip_rows_ && !flip_columns_) return frame;
    RawImage image(kept.shape);
    for (int y = 0; y < image.rows(); ++y) {
        const std::uint16_t* from = frame.row(kept.top - delivered.top + y) + (kept.left - delivered.left);
        std::uint16_t* into = image.row(flip_rows_ ? image.rows() - 1 - y : y);
        flip_columns_ ? std::reverse_copy(from, from + image.columns(), into)
                      : std::copy_n(from, image.columns(), into);
    }
    return image;
}

}  // namespace lightbench::drivers::camera
