#include "daemon/experiments/metalens/lens_model.hpp"

#include <algorithm>

namespace lightbench::daemon::metalens {
namespace {

Length diameter_of(const twin::Design& design) {
    const auto last_place = std::ssize(design.stack);
    if (design.slab || design.gap_count() != 1 || !std::holds_alternative<twin::Gap>(design.stack.back()) ||
        design.gap(0).medium != twin::Material() ||
        std::ranges::count(design.elements, last_place, &twin::Element::after) > 0) {
        throw Error(Cause::bad_input, "the design is not a lens followed by one gap of air",
                    "Put the lens on the input, and end the stack with the gap to its focus");
    }
    const twin::Element* rim = nullptr;
    for (const twin::Element& element : design.elements) {
        if (element.diameter > Length() && (rim == nullptr || element.diameter < rim->diameter)) rim = &element;
    }
    if (rim == nullptr || rim->offset != twin::Offset())
        throw Error(Cause::bad_input, "the lens has no diameter", "Begin the stack with a round aperture on the axis");
    const auto& [pixels, pitch, offset, encodes] = design.input;
    if (std::min(pixels.columns * pitch - 2 * abs(offset.x), pixels.rows * pitch - 2 * abs(offset.y)) <
        rim->diameter * (1 - 1e-9))
        throw Error(Cause::bad_input, "the input is smaller than the lens", "Make it wider");
    return rim->diameter;
}

}  // namespace

LensModel::LensModel(twin::Design design, Length bandwidth, const SensorFormat& sensor)
    : design_(std::move(design)), bandwidth_(bandwidth), sensor_(sensor), diameter_(diameter_of(design_)) {
    design_.output.pixels = sensor.shape;
    design_.output.pitch = sensor.pitch;
}

double LensModel::airy_width(Length wavelength, Length distance) const {
    const double lens = std::sin(std::atan(diameter_ / 2 / distance));
    const double objective = design_.objective.value_or(twin::Microscope()).numerical_aperture;
    return 0.5145 * (wavelength / pixel()) / std::min(lens, objective);
}

double LensModel::incident() const {
    const double squared_radius = std::pow(diameter_.si() / 2, 2);
    const double fall = 2 * design_.illumination.falloff.si() * squared_radius;
    const double mean_intensity = fall > 0 ? -std::expm1(-fall) / fall : 1;
    return std::numbers::pi * squared_radius * mean_intensity / std::pow(sensor_.pitch.si(), 2);
}

calibration::Window LensModel::within_lens() const {
    const auto [rows, columns] = sensor_.shape;
    const int side = std::max(2, static_cast<int>(diameter_ / pixel() / std::numbers::sqrt2)) & ~1;
    const Shape shape{std::min(side, rows), std::min(side, columns)};
    return {(rows - shape.rows) / 4 * 2, (columns - shape.columns) / 4 * 2, shape};
}

Image LensModel::simulate(const twin::Twin& twin, twin::Design design, Length wavelength, Length distance) const {
    design.gap(0).length = distance;
    return twin.simulate(design, Image(design.input.pixels, 1), {wavelength, bandwidth_});
}

Image LensModel::through_lens(const twin::Twin& twin, Length wavelength, Length distance) const {
    return simulate(twin, design_, wavelength, distance);
}

Image LensModel::without_lens(const twin::Twin& twin, Length wavelength, Length distance) const {
    return simulate(twin, twin::without_device(design_), wavelength, distance);
}

Image LensModel::perfect_focus(const twin::Twin& twin, Length wavelength, Length distance, int side) const {
    const twin::Design perfect{
        .input = {{1, 1}, diameter_},
        .stack = {twin::Gap()},
        .output = {{side, side}, sensor_.pitch},
        .illumination = {.falloff = design_.illumination.falloff},
        .elements = {{.kind = twin::Element::Kind::lens, .diameter = diameter_, .focal_length = distance}},
        .objective = design_.objective};
    return simulate(twin, perfect, wavelength, distance);
}

}  // namespace lightbench::daemon::metalens
