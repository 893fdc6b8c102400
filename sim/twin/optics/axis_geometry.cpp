#include "sim/twin/optics/axis_geometry.hpp"

#include <algorithm>

namespace lightbench::twin {

AxisGeometry::AxisGeometry(const Outline& outline, int axis)
    : outline_(outline),
      axis_(axis),
      sensor_(outline.spaces.size()),
      rays_(outline.spaces.begin(), outline.spaces.end()) {
    rays_.back() = Rays(outline.spaces.back(), outline.pupil);
}

double AxisGeometry::needed_density(std::size_t plane) const {
    const auto [centre, half_width] = aperture(plane);
    double before = 0;
    double after = 0;
    double both = 0;
    const auto look_at = [&](double position) {
        position = std::clamp(position, centre - half_width, centre + half_width);
        const double in = arriving(plane, position).width();
        const double out = plane < sensor_ ? rays_between(plane, position, plane + 1).width() : 0;
        before = std::max(before, in);
        after = std::max(after, out);
        both = std::max(both, in + out + deflection(plane, position).width());
    };
    for (int step = -16; step <= 16; ++step) look_at(centre + half_width * step / 16);
    double blur = 0;
    for (const std::size_t other : {plane - 1, plane + 1}) {
        if (other > sensor_) continue;
        look_at(aperture(other).centre);
        const std::size_t space = std::min(plane, other);
        blur += (zones_of_margin(space) - 1) / rays_[space].zone(0) / 1.5;
    }
    // Interpolation takes a lens's frequency for steady over its taps, which must therefore lie within a few zones.
    for (const Lens& lens : outline_.lenses[plane])
        blur += 5 / std::sqrt(outline_.wavelength * std::abs(lens.focal_length));
    if (plane == sensor_) {
        // Intensity has twice the field's band. Pixels wider than its finest fringes hardly see those.
        return both * (outline_.output_pitch * both > 1 ? 1.7 : 2.5) + 3 * blur;
    }
    // Between similar apertures few rays lie at the band's ends, where interpolation is poor.
    const double imbalance = 1 - std::min(before, after) / std::max(before, after);
    const double for_product = both * (1 + imbalance * imbalance / 4);
    // To be turned or sliced, the arriving light is interpolated by itself, with no carrier.
    const bool is_interpolated = outline_.turns[plane] > 0 || outline_.sliced[plane];
    return std::max(for_product, is_interpolated ? 2.1 * steepest_arriving(plane) * (1 + outline_.turns[plane]) : 0) +
           blur;
}

void AxisGeometry::set_carriers(std::size_t plane, Grid& grid) const {
    const double density = 1 / grid.spacing;
    const auto [centre, half_width] = aperture(plane);
    grid.carriers.resize(grid.count);
    for (int sample = 0; sample < grid.count; ++sample) {
        const double position = centre + std::clamp(grid.first() + sample * grid.spacing, -half_width, half_width);
        // The samples of a sliced plane stand for the light that leaves it, and multiply nothing.
        const Range in = outline_.sliced[plane] ? Range() : arriving(plane, position);
        const Range out = plane < sensor_ ? rays_between(plane, position, plane + 1) : Range();
        const Range added = deflection(plane, position);
        const Range band{in.low + out.low + added.low, in.high + out.high + added.high};
        const double play = std::max(0.0, 0.2 * density - band.width() / 2);
        const double middle = (band.low + band.high) / 2;
        double carrier = std::clamp(0.0, middle - play, middle + play);
        if (std::abs(middle) < band.width() / 2 + 0.05 * density) {
            carrier = std::clamp(carrier, -0.38 * density, 0.38 * density);
        }
        grid.carriers[sample] = carrier;
    }
}

AxisGeometry::Range AxisGeometry::deflection(std::size_t plane, double position) const {
    Range sum;
    for (const Lens& lens : outline_.lenses[plane]) {
        const double along = position - aperture(plane).centre - lens.centre[axis_];
        const auto at = [&](double across) {
            return -along / std::copysign(std::hypot(along, across, lens.focal_length), lens.focal_length) /
                   outline_.wavelength;
        };
        const double aside = std::abs(lens.centre[1 - axis_]);
        const double half_width = outline_.planes[plane][1 - axis_].half_width;
        const auto [low, high] = std::minmax({at(std::max(0.0, aside - half_width)), at(aside + half_width)});
        sum = {sum.low + low, sum.high + high};
    }
    return sum;
}

AxisGeometry::Range AxisGeometry::arriving(std::size_t plane, double position) const {
    if (plane == 0) return {-outline_.beam_band, outline_.beam_band};
    const Range range = rays_between(plane, position, plane - 1);
    if (plane == sensor_ || outline_.turns[plane] == 0) return range;
    const double mixed = outline_.turns[plane] * AxisGeometry(outline_, 1 - axis_).steepest_arriving(plane);
    return {range.low - mixed, range.high + mixed};
}

double AxisGeometry::steepest_arriving(std::size_t plane) const {
    const auto [centre, half_width] = aperture(plane);
    double steepest = 0;
    for (const double position : {centre - half_width, centre + half_width}) {
        const Range range = rays_between(plane, position, plane - 1);
        steepest = std::max({steepest, -range.low, range.high});
    }
    return steepest;
}

double AxisGeometry::farthest(std::size_t space) const {
    const Aperture a = aperture(space);
    const Aperture b = aperture(space + 1);
    return std::abs(a.centre - b.centre) + a.half_width + b.half_width;
}

double AxisGeometry::zones_of_margin(std::size_t space) const {
    const double narrower = std::min(aperture(space).half_width, aperture(space + 1).half_width);
    return std::clamp(2 + 4 * (7 - narrower / rays_[space].zone(farthest(space))) / 3, 2.0, 8.0);
}

AxisGeometry::Range AxisGeometry::rays_between(std::size_t plane, double position, std::size_t other) const {
    const Rays& rays = rays_[std::min(plane, other)];
    if (!rays.are_geometric()) return {-rays.highest_frequency(), rays.highest_frequency()};
    const Aperture a = outline_.planes[plane][1 - axis_];
    const Aperture b = outline_.planes[other][1 - axis_];
    const double apart = std::abs(a.centre - b.centre);
    const double widths = a.half_width + b.half_width;
    Range range{HUGE_VAL, -HUGE_VAL};
    for (const double side : {-1, 1}) {
        for (const double across : {std::max(0.0, apart - widths), apart + widths}) {
            const double frequency =
                rays.frequency(position - aperture(other).centre + side * aperture(other).half_width, across);
            range = {std::min(range.low, frequency), std::max(range.high, frequency)};
        }
    }
    return range;
}

}  // namespace lightbench::twin
