#include "sim/twin/study/masks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "common/array_file.hpp"

namespace lightbench::twin {
namespace {

Layer etched(Layer layer, const MaskOptions& options) {
    if (layer.kind == Layer::Kind::levels) return layer;
    if (!options.wavelength || !(*options.wavelength > Length()) || options.material.index(*options.wavelength) == 1) {
        throw Error(Cause::bad_input, "it holds phases, whose heights depend on the wavelength and the material",
                    "Give a wavelength above zero, and a material other than air");
    }
    Image levels = layer.relief.values();
    for (float& value : levels.values()) {
        const double waves = value / (2 * std::numbers::pi);
        value = static_cast<float>(std::lround((waves - std::floor(waves)) * options.levels) % options.levels);
    }
    layer.relief = Relief(std::move(levels));
    layer.step = *options.wavelength / (options.material.index(*options.wavelength) - 1) / options.levels;
    return layer;
}

/// How many steps below the highest feature each one lies.
RawImage depths_of(const Layer& layer, bool mirrored) {
    const Image& levels = layer.relief.values();
    const auto [lowest, highest] = std::ranges::minmax(levels.values());
    RawImage depths(levels.shape());
    for (int y = 0; y < levels.rows(); ++y) {
        for (int x = 0; x < levels.columns(); ++x) {
            const float depth = layer.step < Length() ? levels(y, x) - lowest : highest - levels(y, x);
            if (depth != std::round(depth) || depth > 65535) {
                throw Error(Cause::bad_input, "its levels are not whole numbers within 65535 of each other",
                            "Round them, or train with levels");
            }
            depths(y, mirrored ? levels.columns() - 1 - x : x) = static_cast<std::uint16_t>(depth);
        }
    }
    return depths;
}

Length step_to_order(const Layer& layer, int index, const std::vector<Fraction>& errors) {
    if (errors.empty()) return layer.ordered_step.value_or(layer.step);
    const Fraction error = errors.at(errors.size() == 1 ? 0 : index);
    if (!(abs(error) <= 50_percent)) {
        throw Error(Cause::bad_input, fmt::format("an etch error of {} is not one to correct for", to_string(error)),
                    "Give the measured depth's excess over the ordered one, from -50 % to 50 %");
    }
    return layer.step / (1 + error.si());
}

void add_layer(const Design& design, int index, bool mirrored, const MaskOptions& options, FileSet::Contents& files) {
    const Layer layer = etched(design.layer(index), options);
    const int number = index + 1;
    const RawImage depths = depths_of(layer, mirrored);
    const unsigned deepest = std::ranges::max(depths.values());
    const double step = abs(step_to_order(layer, index, options.etch_errors)) / 1_nm;

    Image heights(depths.shape());
    RawImage picture(depths.shape());
    for (std::size_t i = 0; i < depths.size(); ++i) {
        heights.data()[i] = static_cast<float>((deepest - depths.data()[i]) * step);
        picture.data()[i] = (deepest - depths.data()[i]) * 65535 / std::max(deepest, 1U);
    }
    files[fmt::format("layer{}-height-nm.npy", number)] =
        encode_npy(heights.values(), {std::size_t(heights.rows()), std::size_t(heights.columns())});
    files[fmt::format("layer{}-height.png", number)] = encode_png(picture, 16);

    for (int bit = 0; bit < static_cast<int>(std::bit_width(deepest)); ++bit) {
        std::ranges::transform(depths.values(), picture.data(),
                               [&](unsigned depth) { return (depth >> bit & 1) * 255; });
        const auto name = fmt::format("layer{}-mask{}.png", number, bit + 1);
        files[name] = encode_png(picture, 8);
        files["masks.csv"] +=
            fmt::format("{},{},{:.9g},{:.12g},{},{:.9g},{},{:.9g},{:.9g},{:.9g}\n", name, number, step * (1 << bit),
                        layer.pitch / 1_nm, mirrored ? "output" : "input", abs(layer.step) / 1_nm * (1 << bit),
                        design.facing(index) == Layer::Facing::output ? "output" : "input", layer.offset.x / 1_nm,
                        layer.offset.y / 1_nm, layer.rotation / 1_deg);
    }
}

/// A geometric layer is made by turning fins, not by etching to depths.
void add_fins(const Layer& layer, int number, bool mirrored, FileSet::Contents& files) {
    const Image& phases = layer.relief.values();
    Image angles(phases.shape());
    for (int y = 0; y < angles.rows(); ++y) {
        for (int x = 0; x < angles.columns(); ++x) {
            const double half_turns = (mirrored ? -1.0 : 1.0) * phases(y, x) / (2 * std::numbers::pi);
            angles(y, mirrored ? angles.columns() - 1 - x : x) =
                static_cast<float>(180 * (half_turns - std::floor(half_turns)));
        }
    }
    files[fmt::format("layer{}-fin-angle-deg.npy", number)] =
        encode_npy(angles.values(), {std::size_t(angles.rows()), std::size_t(angles.columns())});
}

}  // namespace

FileSet::Contents fabrication_files(const Design& design, const MaskOptions& options) {
    if (design.slab) {
        throw Error(Cause::bad_input, "a slab's rows are slots, not reliefs, so they have no etch masks",
                    "Export its cells instead");
    }
    design.layer(0);
    for (const int index : options.mirrored) design.layer(index);
    if (const auto errors = std::ssize(options.etch_errors); errors > 1 && errors != design.layer_count()) {
        throw Error(Cause::bad_input,
                    fmt::format("there are {} etch errors for {} layers", errors, design.layer_count()),
                    "Give one for all layers, or one for each");
    }
    FileSet::Contents files{{"masks.csv",
                             "mask,layer,etch depth (nm),pixel (nm),seen from,expected depth (nm),faces,"
                             "offset x (nm),offset y (nm),rotation (deg)\n"}};
    for (int index = 0; index < design.layer_count(); ++index) {
        try {
            const Layer& layer = design.layer(index);
            const bool mirrored = std::ranges::count(options.mirrored, index) > 0;
            if (layer.conversion) {
                add_fins(layer, index + 1, mirrored, files);
            } else {
                add_layer(design, index, mirrored, options, files);
            }
        } catch (const Error& error) {
            throw error.about(fmt::format("layer {}", index + 1));
        }
    }
    if (std::ranges::count(files["masks.csv"], '\n') == 1) files.erase("masks.csv");
    return files;
}

}  // namespace lightbench::twin
