#include "sim/twin/optics/layout.hpp"

#include <algorithm>

#include "sim/twin/optics/axis_geometry.hpp"
#include "sim/twin/optics/lit_widths.hpp"

namespace lightbench::twin {
namespace {

constexpr double most_samples = 1 << 22;

/// The next length with only small factors.
double smooth_length(double least) {
    for (auto length = static_cast<long>(std::ceil(least - 1e-9));; ++length) {
        long rest = length;
        for (const int factor : {2, 3, 5, 7}) {
            while (rest % factor == 0) rest /= factor;
        }
        if (rest == 1) return static_cast<double>(length);
    }
}

/// Plans one axis.
class AxisPlanner : public AxisGeometry {
public:
    using AxisGeometry::AxisGeometry;

    /// Fills in this axis of `layout`, but for the carriers. Gives up on absurd sizes.
    bool plan(const std::vector<double>& needed, bool on_input_pixels, Layout& layout) const {
        std::vector<double> density = needed;
        for (double& value : density) value = std::min(value, outline_.most_density);
        const std::size_t first_sampled = on_input_pixels ? 1 : 0;
        double finest = *std::max_element(density.begin() + static_cast<long>(first_sampled), density.end());

        // Each plane is coarser than the finest by a power of two, so that neighbours share a period.
        std::vector<double> coarseness;
        coarseness.reserve(density.size());
        for (const double value : density) coarseness.push_back(std::exp2(std::floor(std::log2(finest / value))));
        if (on_input_pixels) coarseness[0] = coarseness[1];

        std::vector<Reach> reaches;
        std::vector<double> periods;  // In the finest samples.
        double roomiest = HUGE_VAL;
        for (std::size_t space = 0; space < sensor_; ++space) {
            const double coarser = std::max(coarseness[space], coarseness[space + 1]);
            const bool cut_short =
                std::max(space < first_sampled ? 0 : needed[space], needed[space + 1]) > outline_.most_density;
            reaches.push_back(reach(space, coarser / finest, cut_short));
            periods.push_back(coarser * fast_length(reaches.back().period * finest / coarser));
            if (!(periods.back() < most_samples * coarser)) return false;
            roomiest = std::min(roomiest, periods.back() / reaches.back().period);
        }
        // What rounding up to a fast length has added goes into finer samples.
        double input_period = 0;
        if (on_input_pixels) {
            input_period = periods[0] / roomiest / outline_.input_pitch;
            if (input_period > 2 * periods[0] / coarseness[0]) return false;
            input_period = smooth_length(input_period);
            roomiest = periods[0] / (input_period * outline_.input_pitch);
            if (roomiest < finest * (1 - 1e-9)) return false;
        }
        finest = roomiest;

        for (std::size_t plane = 0; plane <= sensor_; ++plane) {
            const double spacing = coarseness[plane] / finest;
            const double count = std::ceil(2 * aperture(plane).half_width / spacing) + 2 * guard(plane);
            layout.grids[plane][axis_] = {
                static_cast<int>(std::min(count, most_samples)), spacing, {}, outline_.tapers[plane][axis_]};
        }
        for (std::size_t space = 0; space < sensor_; ++space) {
            const Reach& reach = reaches[space];
            const double period = periods[space] / finest;
            // The fade blurs by a zone, so it keeps clear of the light that it must spare and of where light wraps
            // round.
            const double room = std::min(period - reach.farthest - reach.carried, 8 * reach.zone + reach.margin);
            const double clearance = std::clamp(room / 4 - reach.zone / 5, 0.0, 2 * reach.zone);
            const double fade_end = reach.carried + room - clearance;
            const double highest =
                std::min(reach.band_limit, rays_[space].are_geometric() ? std::abs(rays_[space].frequency(fade_end, 0))
                                                                        : rays_[space].highest_frequency());
            const double longest = periods[space] / std::min(coarseness[space], coarseness[space + 1]);
            if (!(std::max(highest * period, longest) < most_samples)) return false;
            layout.crossings[space][axis_] = {static_cast<int>(periods[space] / coarseness[space]),
                                              static_cast<int>(periods[space] / coarseness[space + 1]),
                                              static_cast<int>(highest * period),
                                              {1 / period, fade_end, room - 2 * clearance},
                                              reach.band_limit};
            layout.lag += rays_[space].lag(reach.carried);
        }
        if (on_input_pixels) {
            layout.grids[0][axis_] = {static_cast<int>(outline_.input_pixels[axis_]), outline_.input_pitch};
            layout.crossings[0][axis_].in_period = static_cast<int>(input_period);
        }
        return true;
    }

private:
    /// How far sideways light must be followed across a space.
    struct Reach {
        double farthest;  ///< Between any two points of the apertures.
        double carried;   ///< Less than that where no light in the band goes so far.
        double zone;
        double margin;  ///< In which it fades out.
        double period;
        double band_limit;
    };

    int guard(std::size_t plane) const { return Grid::taps * (outline_.turns[plane] > 0 ? 2 : 1); }

    Reach reach(std::size_t space, double spacing, bool cut_short) const {
        constexpr double steepest_slope = 40;
        const Rays& rays = rays_[space];
        Reach reach{.farthest = farthest(space), .band_limit = cut_short ? outline_.most_density / 2 : HUGE_VAL};
        const bool has_pupil = space + 1 == sensor_ && std::isfinite(outline_.pupil);
        reach.carried = std::min({has_pupil ? rays.travel(outline_.pupil) : reach.farthest,
                                  steepest_slope * rays.length(), rays.travel(std::numbers::sqrt2 * reach.band_limit)});
        reach.zone = rays.zone(reach.carried);
        const double zones = std::max(zones_of_margin(space) - 0.5, std::min(8.0, 0.08 * reach.farthest / reach.zone));
        reach.margin = std::max(zones * reach.zone, (rays.are_geometric() ? 32 : 200) * spacing);
        // The rings of an objective fade slowly, and must not wrap round.
        if (has_pupil) reach.margin = std::max(reach.margin, reach.farthest + reach.carried);
        const auto grid_width = [&](std::size_t plane) {
            return 2 * (aperture(plane).half_width + (guard(plane) + 1) * spacing);
        };
        reach.period =
            std::max({reach.farthest + reach.carried + reach.margin, grid_width(space), grid_width(space + 1)});
        return reach;
    }
};

double memory_for(const Layout& layout) {
    const auto samples = [&](std::size_t plane) {
        return static_cast<double>(layout.grids[plane][y_axis].count) * layout.grids[plane][x_axis].count;
    };
    double kept = 0;
    double working = 0;
    for (std::size_t space = 0; space < layout.crossings.size(); ++space) {
        const auto& [y, x] = layout.crossings[space];
        const double rows = std::max(layout.grids[space][y_axis].count, layout.grids[space + 1][y_axis].count);
        kept += samples(space) + (y.half_band + 1.0) * (x.half_band + 1.0);
        working = std::max(working, samples(space) + 2.0 * rows * x.half_band + 1.5 * samples(space + 1));
    }
    return (kept + working) * sizeof(std::complex<float>);
}

Layout layout_for(const Outline& outline) {
    const std::size_t sensor = outline.spaces.size();
    const PerAxis<AxisPlanner> planners{AxisPlanner(outline, y_axis), AxisPlanner(outline, x_axis)};
    PerAxis<std::vector<double>> needed;
    for (const int axis : {y_axis, x_axis}) {
        for (std::size_t plane = 0; plane <= sensor; ++plane)
            needed[axis].push_back(planners[axis].needed_density(plane));
    }
    // Turning the image mixes the two axes' bands.
    const PerAxis<double> unturned{needed[y_axis][sensor], needed[x_axis][sensor]};
    for (const int axis : {y_axis, x_axis}) needed[axis][sensor] += outline.turns[sensor] * unturned[1 - axis];

    for (const bool on_input_pixels : {true, false}) {
        if (on_input_pixels && outline.input_pitch == 0) continue;
        Layout layout{.pupil = outline.pupil, .on_input_pixels = on_input_pixels};
        layout.grids.resize(sensor + 1);
        layout.crossings.resize(sensor);
        if (!planners[y_axis].plan(needed[y_axis], on_input_pixels, layout) ||
            !planners[x_axis].plan(needed[x_axis], on_input_pixels, layout)) {
            continue;
        }
        layout.memory = memory_for(layout);
        layout.sensor_field = layout.grids.back();
        for (const int axis : {y_axis, x_axis}) {
            for (std::size_t plane = on_input_pixels ? 1 : 0; plane <= sensor; ++plane) {
                layout.full_density = std::max(layout.full_density, needed[axis][plane]);
                if (needed[axis][plane] <= outline.most_density && layout.memory < 1e12) {
                    planners[axis].set_carriers(plane,
                                                plane < sensor ? layout.grids[plane][axis] : layout.sensor_field[axis]);
                }
                for (const Lens& lens : outline.lenses[plane]) {
                    const double radius = outline.planes[plane][axis].half_width + std::abs(lens.centre[axis]);
                    layout.lag +=
                        (std::hypot(radius, lens.focal_length) - std::abs(lens.focal_length)) / outline.wavelength;
                }
            }
        }
        layout.is_complete = layout.full_density <= outline.most_density;
        return layout;
    }
    return {.full_density = std::max(std::ranges::max(needed[y_axis]), std::ranges::max(needed[x_axis])),
            .memory = HUGE_VAL};
}

}  // namespace

double fast_length(double least) {
    // Long transforms wait on memory whatever their factors.
    if (least > 6144 && least < most_samples) return 128 * smooth_length(least / 128);
    const double unit = std::exp2(std::max(2.0, std::floor(std::log2(least)) - 2));
    const double units = std::ceil(least / unit);
    return unit * (units == 7 || (units == 6 && unit < 512) ? 8 : units);
}

double beam_band(const Path& path) {
    const Illumination& beam = path.design.illumination;
    if (beam == Illumination()) return 0;
    double radius = 0;
    for (const Cells& cells : path.screens[0].cells)
        radius = std::max(radius, std::abs(cells.centre) + cells.half_width());
    const double slope =
        std::sin(std::max(abs(beam.tilt_x), abs(beam.tilt_y)).si()) + std::abs(beam.curvature.si()) * radius;
    const double band = slope / path.wavelength.si() + 0.8 * std::sqrt(beam.falloff.si());
    // In steps, so that a beam that changes a little keeps its layout.
    return std::exp2(std::ceil(2 * std::log2(std::max(band, 1 / radius))) / 2);
}

std::shared_ptr<const Layout> plan_layout(const Path& path, double most_density, SharedCache& cache) {
    if (path.spaces.empty() || path.is_dark) return std::make_shared<Layout>();
    const InputPlane& input = path.design.input;
    const double beam = beam_band(path);
    Outline outline{.spaces = path.spaces,
                    .input_pixels = {static_cast<double>(input.pixels.rows), static_cast<double>(input.pixels.columns)},
                    .input_pitch = path.screens[0].is_one_sheet() && path.screens[0].lenses.empty() && beam == 0
                                       ? input.pitch.si()
                                       : 0,
                    .beam_band = beam,
                    .output_pitch = path.pixel_pitch,
                    .most_density = most_density,
                    .wavelength = path.wavelength.si()};
    Key key("layout", outline.input_pixels, outline.input_pitch, beam, outline.output_pitch, most_density);

    // Positions count only to a fraction of a zone, so a plane that moves a little keeps its layout and all it caches.
    double precision = HUGE_VAL;
    for (const Space& space : path.spaces) {
        precision = std::min(precision, Rays(space).zone(0) / 4);
        key.add(space);
    }
    const auto add_plane = [&](const PerAxis<Cells>& cells, Angle angle, double blur, bool sliced) {
        const double turn = std::ceil(std::abs(std::sin(angle.si())) * 200) / 200;
        const double fringe = std::ceil(3 * blur / precision) * precision;
        auto& plane = outline.planes.emplace_back();
        for (const int axis : {y_axis, x_axis}) {
            plane[axis] = {std::round(cells[axis].centre / precision) * precision + 0.0,
                           cells[axis].half_width() + turn * cells[1 - axis].half_width() + fringe};
        }
        outline.turns.push_back(turn);
        outline.sliced.push_back(sliced);
        key.add(plane, turn, sliced);
    };
    for (std::size_t screen = 0; screen < path.screens.size(); ++screen)
        add_plane(path.screens[screen].cells, path.screens[screen].turn, {}, path.is_sliced(screen));
    add_plane(path.pixels, path.sensor_turn, path.blur, false);
    outline.tapers.resize(outline.planes.size());
    outline.lenses.resize(outline.planes.size());
    for (std::size_t screen = 0; screen < path.screens.size(); ++screen) {
        key.add(path.screens[screen].is_clear());
        for (Lens lens : path.screens[screen].lenses) {
            for (double& position : lens.centre) position = std::round(position / precision) * precision + 0.0;
            outline.lenses[screen].push_back(lens);
            key.add(screen, lens, path.wavelength);
        }
    }
    if (path.design.objective) key.add(*path.design.objective, path.wavelength);
    constexpr std::size_t generous_bytes_per_plane = 1 << 17;
    return cached(cache, key, outline.planes.size() * generous_bytes_per_plane, [&] {
        narrow_to_light(path, outline);
        outline.pupil = pupil_that_matters(path, outline);
        return std::make_shared<const Layout>(layout_for(outline));
    });
}

}  // namespace lightbench::twin
