#include "sim/bench/optics/rendering.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace lightbench::virtual_bench {
namespace {

constexpr double widths_across_patch = 2;
/// The light fades out over this share of the patch on each side, so that no edge shows where the patch is.
constexpr double fading_share = 0.1;
/// Stray light is a share of the mean over so many widths, as in the fit.
constexpr double widths_of_mean = 1.2;

int side_of_patch(const twin::OutputPlane& sensor, Length width) {
    return static_cast<int>(widths_across_patch * width / sensor.pitch) + 1;
}

/// Lenses can send the light anywhere, so a design with those is simulated whole.
bool is_large(const twin::Design& design, Length width) {
    if (!design.elements.empty() || design.objective) return false;
    const twin::OutputPlane& sensor = design.output;
    return std::max(sensor.pixels.rows, sensor.pixels.columns) > 1.5 * side_of_patch(sensor, width);
}

twin::Offset turned(Length x, Length y, Angle angle) {
    return {std::cos(angle.si()) * x - std::sin(angle.si()) * y, std::sin(angle.si()) * x + std::cos(angle.si()) * y};
}

}  // namespace

void Rendering::mirror(int sensor_columns) {
    for (int y = 0; y < patch.rows(); ++y) std::reverse(patch.row(y), patch.row(y) + patch.columns());
    left = sensor_columns - left - patch.columns();
}

Length widest_plane(const twin::Design& design) {
    const auto width_of = [](Shape pixels, Length pitch) { return std::max(pixels.rows, pixels.columns) * pitch; };
    Length widest = std::max(width_of(design.input.pixels, design.input.pitch),
                             width_of(design.output.pixels, design.output.pitch));
    for (int index = 0; index < design.layer_count(); ++index)
        widest = std::max(widest, width_of(design.layer(index).relief.shape(), design.layer(index).pitch));
    return widest;
}

std::size_t most_pixels(const twin::Design& design, Length width) {
    const twin::OutputPlane& sensor = design.output;
    const int side = side_of_patch(sensor, width);
    return (is_large(design, width) ? Shape{side, side} : sensor.pixels).size();
}

Rendering render_on_sensor(const twin::Twin& twin, twin::Design design, const Image& input, const twin::Light& light,
                           Length width) {
    const twin::OutputPlane sensor = design.output;
    if (!is_large(design, width)) return {twin.simulate(design, input, light)};

    const int side = side_of_patch(sensor, width);
    const twin::Offset centre =
        design.layer_count() > 0 ? design.layer(design.layer_count() - 1).offset : design.input.offset;
    const twin::Offset on_sensor = turned(centre.x - sensor.offset.x, centre.y - sensor.offset.y, -sensor.rotation);
    const double spare_rows = (sensor.pixels.rows - side) / 2.0;
    const double spare_columns = (sensor.pixels.columns - side) / 2.0;
    Rendering rendering{.top = static_cast<int>(std::lround(spare_rows + on_sensor.y / sensor.pitch)),
                        .left = static_cast<int>(std::lround(spare_columns + on_sensor.x / sensor.pitch))};
    const twin::Offset shift = turned((rendering.left - spare_columns) * sensor.pitch,
                                      (rendering.top - spare_rows) * sensor.pitch, sensor.rotation);
    design.output.pixels = {side, side};
    design.output.offset = {sensor.offset.x + shift.x, sensor.offset.y + shift.y};
    design.output.background = {};
    Image& patch = rendering.patch = twin.simulate(design, input, light);

    const int margin = static_cast<int>(side * (1 - widths_of_mean / widths_across_patch) / 2);
    const auto fade = [&](int at) { return std::min(1.0, std::min(at + 1, side - at) / (fading_share * side)); };
    double sum = 0;
    for (int y = 0; y < side; ++y) {
        for (int x = 0; x < side; ++x) {
            if (std::min({x, y, side - 1 - x, side - 1 - y}) >= margin) sum += patch(y, x);
            patch(y, x) *= static_cast<float>(fade(y) * fade(x));
        }
    }
    rendering.even = static_cast<float>(sensor.background.si() * sum / std::pow(side - 2 * margin, 2));
    return rendering;
}

}  // namespace lightbench::virtual_bench
