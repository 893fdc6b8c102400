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

    /// Fills in this axis of `layout`, but for the carriers. Gives up on absurd sizes, and where no period is a whole
    /// number of the input's pixels. Samples that are finer by the factor `headroom` leave more periods to choose from.
    bool plan(const std::vector<double>& needed, double headroom, Layout& layout) const {
        const bool on_input_pixels = layout.on_input_pixels;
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
            const bool cut_short = is_cut_short(needed, space, first_sampled);
            reaches.push_back(reach(space, coarser / finest, cut_short, outline_.windowed[space]));
            periods.push_back(coarser * fast_length(reaches.back().period * headroom * finest / coarser));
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
            const double longest = periods[space] / std::min(coarseness[space], coarseness[space + 1]);
            const auto made = crossing(space, reaches[space], periods[space] / finest);
            if (!made || !(longest < most_samples)) return false;
            Crossing& crossing = layout.crossings[space][axis_] = *made;
            crossing.in_period = static_cast<int>(periods[space] / coarseness[space]);
            crossing.out_period = static_cast<int>(periods[space] / coarseness[space + 1]);
            layout.lag += rays_[space].lag(reaches[space].carried);
        }
        if (on_input_pixels) {
            layout.grids[0][axis_] = {static_cast<int>(outline_.input_pixels[axis_]), outline_.input_pitch};
            layout.crossings[0][axis_].in_period = static_cast<int>(input_period);
        }
        return true;
    }

    /// The period that a windowed kernel needs, over the period without one. Infinite where some of the light that
    /// joins the apertures is left out, since the kernel would have to be sampled finely enough for that light too.
    double cost_of_window(const std::vector<double>& needed, std::size_t space) const {
        const double spacing =
            1 / std::min({space == 0 ? HUGE_VAL : needed[space], needed[space + 1], outline_.most_density});
        const bool cut_short = is_cut_short(needed, space, 0);
        const Reach faded = reach(space, spacing, cut_short, false);
        return faded.carried < faded.farthest ? HUGE_VAL : reach(space, spacing, cut_short, true).period / faded.period;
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

    bool is_cut_short(const std::vector<double>& needed, std::size_t space, std::size_t first_sampled) const {
        return std::max(space < first_sampled ? 0 : needed[space], needed[space + 1]) > outline_.most_density;
    }

    /// Positions count only to a quarter of a zone.
    double window_start(std::size_t space) const { return farthest(space) + rays_[space].zone(0) / 4; }

    /// All but its periods in samples. No value if its band is absurdly wide.
    std::optional<Crossing> crossing(std::size_t space, const Reach& reach, double period) const {
        const Rays& rays = rays_[space];
        Crossing crossing{.band_limit = reach.band_limit};
        double highest = rays.highest_frequency();
        if (outline_.windowed[space]) {
            crossing.law = {1 / period, period / 2, period / 2 - window_start(space)};
            highest = std::abs(rays.frequency(period / 2, 0)) + 3 / crossing.law.fade_width;
        } else {
            // The fade blurs by a zone, so it keeps clear of the light that it must spare and of where light wraps
            // round.
            const double room = std::min(period - reach.farthest - reach.carried, 8 * reach.zone + reach.margin);
            const double clearance = std::clamp(room / 4 - reach.zone / 5, 0.0, 2 * reach.zone);
            crossing.law = {1 / period, reach.carried + room - clearance, room - 2 * clearance};
            if (rays.are_geometric()) highest = std::abs(rays.frequency(crossing.law.fade_end, 0));
        }
        // The weight at the band's limit is zero, and that frequency would share a bin with its opposite.
        const double half_band = std::min(highest * period, reach.band_limit * period - 1e-6);
        if (!(half_band < most_samples)) return std::nullopt;
        crossing.half_band = static_cast<int>(half_band);
        if (outline_.windowed[space])
            crossing.kernel_samples = static_cast<int>(fast_length(highest * period + half_band + 2));
        return crossing;
    }

    Reach reach(std::size_t space, double spacing, bool cut_short, bool windowed) const {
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
        if (windowed) {
            reach.carried = reach.farthest;
            reach.margin = 2 * (window_start(space) - reach.farthest + (cut_short ? 16 : 32) * spacing);
        }
        const auto grid_width = [&](std::size_t plane) {
            return 2 * (aperture(plane).half_width + (guard(plane) + 1) * spacing);
        };
        reach.period =
            std::max({reach.farthest + reach.carried + reach.margin, grid_width(space), grid_width(space + 1)});
        return reach;
    }
};

double memory_for(const Layout& layout, int sensor_passes) {
    const auto samples = [&](std::size_t plane) {
        return static_cast<double>(layout.grids[plane][y_axis].count) * layout.grids[plane][x_axis].count;
    };
    double kept = 0;
    double working = 0;
    for (std::size_t space = 0; space < layout.crossings.size(); ++space) {
        const auto& [y, x] = layout.crossings[space];
        const int passes = space + 1 == layout.crossings.size() ? sensor_passes : 1;
        const double rows = std::max(layout.grids[space][y_axis].count, layout.grids[space + 1][y_axis].count / passes);
        kept += samples(space) + (passes == 1 ? (y.half_band + 1.0) * (x.half_band + 1.0) : 0);
        working = std::max(working, samples(space) + 2.0 * rows * x.half_band + 1.5 * samples(space + 1) / passes);
    }
    return (kept + working) * sizeof(std::complex<float>);
}

/// Each pass goes through the whole band again, so it takes the fewest that fit in `limit`, and never many.
void split_into_passes(Layout& layout, double limit) {
    constexpr int most_passes = 8;
    const int period = layout.crossings.back()[y_axis].out_period;
    for (int passes = 2; layout.memory > limit && passes <= most_passes; ++passes) {
        if (period % passes != 0 || memory_for(layout, passes) > limit) continue;
        layout.sensor_passes = passes;
        layout.memory = memory_for(layout, passes);
    }
}

Layout layout_for(Outline outline, const LayoutRequest& request) {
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

    for (std::size_t space = 0; space < sensor; ++space) {
        // The kernel is known for one medium, and a nearby path may have another, such as a cover.
        const bool has_kernel =
            !request.serves_nearby_paths && outline.spaces[space].media == 1 &&
            Rays(outline.spaces[space], space + 1 == sensor ? outline.pupil : HUGE_VAL).are_geometric();
        const auto cost = [&](int axis) { return planners[axis].cost_of_window(needed[axis], space); };
        // Its table takes longer to make, so it has to save much.
        outline.windowed.push_back(has_kernel && cost(y_axis) * cost(x_axis) < 0.5);
    }

    constexpr std::array<std::pair<bool, double>, 3> attempts{{{true, 1}, {true, 1.05}, {false, 1}}};
    for (const auto& [on_input_pixels, headroom] : attempts) {
        if (on_input_pixels && outline.input_pitch == 0) continue;
        Layout layout{.pupil = outline.pupil, .on_input_pixels = on_input_pixels};
        layout.grids.resize(sensor + 1);
        layout.crossings.resize(sensor);
        if (!planners[y_axis].plan(needed[y_axis], headroom, layout) ||
            !planners[x_axis].plan(needed[x_axis], headroom, layout)) {
            continue;
        }
        layout.memory = layout.effort = memory_for(layout, 1);
        // Turning the image needs all its rows at once, and a windowed kernel its whole table.
        if (outline.turns[sensor] == 0 && !outline.windowed.back()) split_into_passes(layout, request.memory_limit);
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
            .memory = HUGE_VAL,
            .effort = HUGE_VAL};
}

/// The pitch of the first screen's cells, if they can serve as its grid, and otherwise zero.
double pitch_of_source(const Path& path, bool serves_nearby_paths) {
    const Screen& screen = path.screens[0];
    if (screen.has_stops || !screen.lenses.empty() || beam_band(path) != 0) return 0;
    if (screen.is_one_sheet()) return path.design.input.pitch.si();
    // The cells of planes that touch change as soon as one of them moves.
    return serves_nearby_paths ? 0 : screen.even_pitch();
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

std::shared_ptr<const Layout> plan_layout(const Path& path, const LayoutRequest& request, SharedCache& cache) {
    if (path.spaces.empty() || path.is_dark) return std::make_shared<Layout>();
    const Shape source = path.screens[0].shape();
    Outline outline{.spaces = path.spaces,
                    .input_pixels = {static_cast<double>(source.rows), static_cast<double>(source.columns)},
                    .input_pitch = pitch_of_source(path, request.serves_nearby_paths),
                    .beam_band = beam_band(path),
                    .output_pitch = path.pixel_pitch,
                    .most_density = request.most_density,
                    .wavelength = path.wavelength.si()};
    Key key("layout", outline.input_pixels, outline.input_pitch, outline.beam_band, outline.output_pitch,
            request.most_density, request.memory_limit, request.serves_nearby_paths);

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
        return std::make_shared<const Layout>(layout_for(outline, request));
    });
}

}  // namespace lightbench::twin
