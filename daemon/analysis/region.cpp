#include "daemon/analysis/region.hpp"

#include <fmt/format.h>

#include "calibration/dark_levels.hpp"

namespace lightbench::daemon {
namespace {

using calibration::Aperture;

Aperture rectangle_of(double top, double left, double rows, double columns) {
    return {left + (columns - 1) / 2, top + (rows - 1) / 2, columns, rows};
}

Aperture in_lengths(const yaml::Node& region, const SensorFormat& format) {
    const bool is_round = region.find("radius").has_value();
    region.allow_keys({"at", is_round ? "radius" : "size"});
    const auto pixels = [&](const yaml::Node& length) { return length.as<Length>() / pitch_of(format, region); };
    const std::vector<yaml::Node> at = region["at"].items(2);
    const yaml::Node size = region[is_round ? "radius" : "size"];
    const std::vector<yaml::Node> sides = size.is_list() && !is_round ? size.items(2) : std::vector{size, size};
    const double scale = is_round ? 2 : 1;
    return {pixels(at[0]) + (format.shape.columns - 1) / 2.0, pixels(at[1]) + (format.shape.rows - 1) / 2.0,
            scale * pixels(sides[0]), scale * pixels(sides[1]), is_round};
}

Aperture in_pixels(const yaml::Node& region) {
    if (region.find("radius")) {
        region.allow_keys({"row", "column", "radius", "at"});
        const double diameter = 2 * region["radius"].as<double>();
        return {region["column"].as<double>(), region["row"].as<double>(), diameter, diameter, true};
    }
    region.allow_keys({"top", "left", "pixels", "at"});
    const auto whole = [](const yaml::Node& node) { return static_cast<double>(node.integer(0, 1 << 20)); };
    const std::vector<yaml::Node> size = region["pixels"].items(2);
    return rectangle_of(whole(region["top"]), whole(region["left"]), whole(size[0]), whole(size[1]));
}

}  // namespace

Aperture read_region(const yaml::Node& spec, const SensorFormat& format) {
    const auto [rows, columns] = format.shape;
    const std::optional<yaml::Node> region = spec.find("region");
    if (!region) return rectangle_of(0, 0, rows, columns);
    const Aperture aperture =
        region->find("at") || region->find("size") ? in_lengths(*region, format) : in_pixels(*region);
    const bool covers_a_pixel = aperture.width >= 1 - 1e-6 && aperture.height >= 1 - 1e-6;
    if (!covers_a_pixel) region->fail("the region is less than a pixel across", "Make it larger");
    const auto fits = [](double centre, double size, int pixels) {
        return std::abs(centre - (pixels - 1) / 2.0) + size / 2 <= pixels / 2.0 + 1e-7;
    };
    if (!fits(aperture.x, aperture.width, columns) || !fits(aperture.y, aperture.height, rows)) {
        region->fail(
            fmt::format("the region passes the edge of the frame, which has {} rows of {} pixels", rows, columns),
            "Move it, or make it smaller", Cause::out_of_range);
    }
    return aperture;
}

Length pitch_of(const SensorFormat& format, const yaml::Node& node) {
    if (format.pitch <= Length())
        node.fail("the size of the camera's pixels is not known", "Give the camera a 'pitch'");
    return format.pitch;
}

std::span<const Frame> matching_darks(const Capture& capture) {
    if (capture.dark.empty() ||
        !calibration::same_exposure(capture.dark.front().exposure, capture.frames.front().exposure))
        return {};
    return capture.dark;
}

}  // namespace lightbench::daemon
