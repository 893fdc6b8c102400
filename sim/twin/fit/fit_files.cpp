#include "sim/twin/fit/fit_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/array_file.hpp"
#include "common/npy_bytes.hpp"

namespace lightbench::twin {
namespace {

namespace fs = std::filesystem;

fs::path beside(const fs::path& out, const std::string& ending) {
    return out.parent_path() / (out.stem().string() + ending);
}

fs::path field_path(const fs::path& out) { return beside(out, "-input.npy"); }

fs::path residual_path(const fs::path& out, std::size_t index) {
    return beside(out, fmt::format("-residual{}.png", index + 1));
}

/// A design for each mounting that was captured. The first gets the name `out`.
std::map<Mounting, fs::path> design_paths(std::span<const Capture> captures, fs::path out) {
    std::map<Mounting, fs::path> paths;
    for (const Mounting mounting : {Mounting::forward, Mounting::backward, Mounting::turned}) {
        if (std::ranges::count(captures, mounting, &Capture::mounting) == 0) continue;
        paths[mounting] = out;
        out = beside(out, "-backward" + out.extension().string());
    }
    return paths;
}

/// Red where the capture is brighter than the twin, and blue where it is darker. Noise alone is a pale, even grain.
std::string residual_picture(const Image& residual) {
    constexpr int shades = 127;
    constexpr float least_full_scale = 5;
    std::vector<Colour> palette;
    for (int shade = -shades; shade <= shades; ++shade) {
        const auto pale = static_cast<std::uint8_t>(255 - 2 * std::abs(shade));
        palette.push_back(shade < 0 ? Colour{pale, pale, 255} : Colour{255, pale, pale});
    }
    std::vector<float> sizes;
    for (const float value : residual.values()) sizes.push_back(std::isfinite(value) ? std::abs(value) : 0);
    const auto nearly_largest = sizes.begin() + std::ssize(sizes) * 99 / 100;
    std::ranges::nth_element(sizes, nearly_largest);
    const float full_scale = std::max(least_full_scale, *nearly_largest);
    RawImage indices(residual.shape());
    std::ranges::transform(residual.values(), indices.data(), [&](float value) {
        return shades + (std::isfinite(value) ? std::lround(shades * std::clamp(value / full_scale, -1.0F, 1.0F)) : 0);
    });
    return encode_png(indices, palette);
}

}  // namespace

Design recentred(Design design) {
    if (design.layer_count() == 0) return design;
    const Offset origin = design.layer(0).offset;
    const auto move = [&](Offset& offset, double scale = 1) {
        offset = {offset.x - origin.x * scale, offset.y - origin.y * scale};
    };
    move(design.input.offset);
    move(design.output.offset, design.magnification());
    for (Element& element : design.elements) move(element.offset);
    for (int index = 0; index < design.layer_count(); ++index) move(design.layer(index).offset);
    return design;
}

std::vector<fs::path> fit_paths(const Design& design, std::span<const Capture> captures, const FitOptions& options,
                                const fs::path& out) {
    std::vector<fs::path> paths;
    for (const auto& [mounting, path] : design_paths(captures, out)) {
        for (const auto& [name, bytes] : design_files(design, path.stem()))
            paths.push_back(name == path.stem().string() + ".yaml" ? path : path.parent_path() / name);
    }
    for (std::size_t index = 0; index < captures.size() && !design.slab; ++index)
        paths.push_back(residual_path(out, index));
    if (options.free_input) paths.push_back(field_path(out));
    return paths;
}

std::string write_fit(const Design& design, const Fit& fit, std::span<const Capture> captures, const fs::path& out) {
    std::string text;
    for (const auto& [mounting, path] : design_paths(captures, out)) {
        Design fitted = with_errors(design, fit.errors(), mounting);
        if (fit.input) fitted.input.encodes = Encoding::field;
        save_design(fitted, path);
        text += fmt::format("Wrote {}, for {} light.\n", path.string(), name_of(direction_of(mounting)));
    }
    if (fit.input) {
        write_file(field_path(out), encode_npy(*fit.input));
        text += fmt::format("Wrote {}, the field at the input plane.\n", field_path(out).string());
    }
    bool pictured = false;
    for (std::size_t index = 0; index < fit.scores.size() && !design.slab; ++index) {
        if (fit.scores[index].residual.empty()) continue;
        write_file(residual_path(out, index), residual_picture(fit.scores[index].residual));
        pictured = true;
    }
    if (pictured)
        text += fmt::format("Wrote {}, what the twin leaves of capture N.\n", beside(out, "-residualN.png").string());
    return text;
}

}  // namespace lightbench::twin
