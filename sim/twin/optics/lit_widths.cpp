#include "sim/twin/optics/lit_widths.hpp"

#include <algorithm>

#include "sim/twin/optics/elements.hpp"

namespace lightbench::twin {
namespace {

/// In Fresnel zones: how far past the last ray the light stays whole, and over how much more it fades.
constexpr double clearance = 2;
constexpr double fade = 5;

double pupil_of(const Path& path) {
    return path.design.objective ? path.design.objective->numerical_aperture / path.wavelength.si() : HUGE_VAL;
}

class AxisRays {
public:
    AxisRays(const Path& path, const Outline& outline, int axis) : path_(path), outline_(outline), axis_(axis) {}

    /// For `plane`, by the rays that leave `from` no steeper than the density allows.
    Taper within_band(std::size_t from, std::size_t plane) const {
        if (std::isinf(outline_.most_density)) return {};
        const double slope = std::tan(std::asin(std::min(0.95, outline_.most_density / 2 * outline_.wavelength)));
        return covering(from, plane, lever(from, plane), [&](double, double side) { return side * slope; });
    }

    /// For `plane`, by the rays from `from` to `to`. There is no limit where one is imaged onto the other.
    Taper between(std::size_t from, std::size_t plane, std::size_t to) const {
        const double whole = lever(from, to);
        if (std::abs(whole) < 1e-9 * std::abs(lever(from, plane)) || whole == 0) return {};
        const auto [centre, half_width] = outline_.planes[to][axis_];
        return covering(from, plane, lever(from, plane) * lever(plane, to) / whole, [&](double start, double side) {
            return (centre + side * half_width - height(from, to, start, 0)) / whole;
        });
    }

private:
    /// Where a ray meets `to`, if it comes to the lenses of `from` at this position and slope.
    double height(std::size_t from, std::size_t to, double position, double slope) const {
        for (std::size_t plane = from; plane < to; ++plane) {
            for (const Lens& lens : outline_.lenses[plane])
                slope -= (position - outline_.planes[plane][axis_].centre - lens.centre[axis_]) / lens.focal_length;
            position += slope * length_in_air(outline_.spaces[plane], outline_.wavelength);
        }
        return position;
    }

    /// How far a unit of slope at one plane moves a ray at a later one.
    double lever(std::size_t from, std::size_t to) const { return height(from, to, 0, 1) - height(from, to, 0, 0); }

    /// The rays start at the two edges of `from`, each with the slopes `slope_at(position, -1 or 1)`. They blur as
    /// they would across `distance`.
    template <class Slope>
    Taper covering(std::size_t from, std::size_t plane, double distance, Slope slope_at) const {
        const auto [centre, half_width] = outline_.planes[from][axis_];
        double reach = 0;
        for (const double start : {centre - half_width, centre + half_width}) {
            for (const double side : {-1, 1}) {
                reach = std::max(reach, std::abs(height(from, plane, start, slope_at(start, side)) -
                                                 outline_.planes[plane][axis_].centre));
            }
        }
        const double zone = std::max(
            {std::sqrt(outline_.wavelength * std::abs(distance)), 4 * outline_.wavelength, 4 / pupil_of(path_)});
        // Steep rays stray a little from paraxial ones.
        return {1.1 * reach + (clearance + fade) * zone, fade * zone};
    }

    const Path& path_;
    const Outline& outline_;
    int axis_;
};

}  // namespace

void narrow_to_light(const Path& path, Outline& outline) {
    const auto& screens = path.screens;
    for (const int axis : {y_axis, x_axis}) {
        const AxisRays rays(path, outline, axis);
        std::size_t from = 0;  // The last plane that diffracts.
        for (std::size_t plane = 1; plane < screens.size(); ++plane) {
            Taper taper;
            if (screens[plane].is_clear()) {
                std::size_t to = plane + 1;
                while (to < screens.size() && screens[to].is_clear() && !screens[to].has_stops) ++to;
                taper = std::ranges::min(rays.within_band(from, plane), rays.between(from, plane, to), {}, &Taper::end);
            }
            double& half_width = outline.planes[plane][axis].half_width;
            if (taper.end < half_width) {
                half_width = taper.end;
                outline.tapers[plane][axis] = taper;
            } else {
                from = plane;
            }
        }
    }
}

double pupil_that_matters(const Path& path, const Outline& outline) {
    const Rays rays(outline.spaces.back());
    PerAxis<double> farthest{};
    for (const int axis : {y_axis, x_axis}) {
        const Aperture last = outline.planes.end()[-2][axis];
        const Aperture sensor = outline.planes.back()[axis];
        farthest[axis] = std::abs(last.centre - sensor.centre) + last.half_width + sensor.half_width;
    }
    const double corner = std::hypot(farthest[y_axis], farthest[x_axis]);
    const bool misses = rays.are_geometric() && rays.travel(pupil_of(path)) > 2 * corner + 8 * rays.zone(corner);
    return misses ? HUGE_VAL : pupil_of(path);
}

}  // namespace lightbench::twin
