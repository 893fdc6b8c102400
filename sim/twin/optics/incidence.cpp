#include "sim/twin/optics/incidence.hpp"

#include <algorithm>

#include "sim/twin/optics/elements.hpp"
#include "sim/twin/optics/rays.hpp"
#include "sim/twin/optics/solver.hpp"

namespace lightbench::twin {
namespace {

using std::numbers::pi;

/// In steps, so that designs which differ by small errors share their passes through the reliefs.
double rounded(double sine) { return std::round(40 * std::clamp(sine, -0.7, 0.7)) / 40 + 0.0; }

/// Fits a straight line to the light's local frequency along one axis, weighted by its intensity.
std::pair<double, double> frequency_and_chirp(const Field& field, const Grid& grid, int axis, double expected) {
    std::vector<std::complex<double>> turns(grid.count - 1);
    const int down = axis == y_axis ? 1 : 0;
    for (int y = 0; y + down < field.rows(); ++y) {
        for (int x = 0; x + 1 - down < field.columns(); ++x)
            turns[down == 1 ? y : x] += field(y + down, x + 1 - down) * std::conj(field(y, x));
    }
    const auto position = [&](std::size_t index) {
        return grid.first() + (static_cast<double>(index) + 0.5) * grid.spacing;
    };
    std::complex<double> total;
    double weight = 1e-300;
    double moment = 0;
    for (std::size_t index = 0; index < turns.size(); ++index) {
        total += turns[index];
        weight += std::abs(turns[index]);
        moment += std::abs(turns[index]) * position(index);
    }
    const double centre = moment / weight;
    double slope = 0;
    double spread = 1e-300;
    for (std::size_t index = 0; index < turns.size(); ++index) {
        const double from_centre = position(index) - centre;
        slope += std::abs(turns[index]) * from_centre * std::arg(turns[index] * std::conj(total));
        spread += std::abs(turns[index]) * from_centre * from_centre;
    }
    const double chirp = slope / spread / (2 * pi * grid.spacing);
    // Samples give a frequency only up to their own rate.
    const double frequency =
        expected + std::remainder(std::arg(total) / (2 * pi) - expected * grid.spacing, 1) / grid.spacing;
    return {frequency - chirp * centre, chirp};
}

Key key_for(const Path& path) {
    Key key("incidence", path.wavelength, path.design.illumination, path.design.input.pixels, path.design.input.pitch);
    for (const Space& space : std::span(path.spaces).first(path.screens.size() - 1)) key.add(space);
    for (const Screen& screen : path.screens) {
        key.add(screen.turn);
        add_elements_to_key(key, path, screen);
        for (const Cells& cells : screen.cells) key.add(cells.centre, cells.half_width());
        for (const Sheet& sheet : screen.sheets) {
            if (sheet.layer != Sheet::input) key.add(sheet.layer, Transmissions::fingerprint(path, sheet.layer));
        }
    }
    return key;
}

std::vector<Incidence> traced(const Path& path, Solver& solver) {
    const auto layout = solver.layout(path, 1.5 / path.finest_pitch + 2 * beam_band(path));
    Propagator::Trace trace;
    solver.propagator(path, layout).forward(Field(path.design.input.pixels, 1), &trace);
    const double wavelength = path.wavelength.si();
    const Illumination& beam = path.design.illumination;
    std::vector<Incidence> found(path.design.layer_count());
    for (std::size_t screen = 0; screen < path.spaces.size(); ++screen) {
        Incidence incidence{{rounded(std::sin(beam.tilt_y.si())), rounded(std::sin(beam.tilt_x.si()))}};
        if (screen > 0 && !path.screens[screen].sheets.empty()) {
            const Field field = downloaded(solver.backend(), trace.arriving[screen - 1][0]);
            const PerAxis<Cells>& cells = path.screens[screen].cells;
            const auto apart = [&](int axis) {
                return cells[axis].centre - path.screens[screen - 1].cells[axis].centre;
            };
            for (const int axis : {y_axis, x_axis}) {
                const double expected = Rays(path.spaces[screen - 1]).frequency(apart(axis), apart(1 - axis));
                const auto [frequency, chirp] = frequency_and_chirp(field, layout->grids[screen][axis], axis, expected);
                incidence.at_centre[axis] = rounded(frequency * wavelength);
                incidence.more_at_edge[axis] = rounded(chirp * cells[axis].half_width() * wavelength);
            }
        }
        for (const Sheet& sheet : path.screens[screen].sheets) {
            if (sheet.layer != Sheet::input) found[sheet.layer] = incidence;
        }
    }
    return found;
}

}  // namespace

std::vector<Incidence> find_incidence(const Path& path, Solver& solver, SharedCache& cache) {
    const bool has_slices = std::ranges::any_of(path.reliefs, [](const ReliefPlan& plan) { return plan.slices > 0; });
    if (!has_slices || path.is_dark || path.spaces.empty()) return std::vector<Incidence>(path.reliefs.size());
    Design thin = path.basis.design;
    thin.relief_model = ReliefOptics::thin;
    thin.output = {thin.output.pixels, thin.output.pitch, thin.output.offset};
    for (int layer = 0; layer < thin.layer_count(); ++layer) thin.layer(layer).rounding = {};
    const Path plain(thin, path.basis.wavelength, path.direction);
    if (plain.is_dark || plain.spaces.empty()) return std::vector<Incidence>(path.reliefs.size());
    return cached(cache, key_for(plain), plain.reliefs.size() * sizeof(Incidence),
                  [&] { return traced(plain, solver); });
}

}  // namespace lightbench::twin
