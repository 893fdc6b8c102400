#include "sim/twin/optics/solver.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>

#include "sim/twin/backend/choice.hpp"
#include "sim/twin/optics/incidence.hpp"
#include "sim/twin/parallel.hpp"

namespace lightbench::twin {
namespace {

constexpr int most_wavelengths = 255;

/// The size of each cache that outlives a batch. A sweep of objects under three lines goes round 600 MB of kernels and
/// screens, and would find none of them in a smaller cache.
DataSize lasting_cache(const TwinOptions& options) { return options.cache_size * 1.75; }

double norm_of(const Image& image) {
    double sum = 0;
    for (const double value : image.values()) sum += value * value;
    return std::sqrt(sum);
}

double relative_difference(Image image, const Image& reference) {
    add_scaled(image, reference, -1);
    const double difference = norm_of(image);
    return difference == 0 ? 0 : difference / norm_of(reference);
}

Error too_large(double needed, DataSize limit, std::optional<double> error_reached = {}) {
    const std::string amount = std::isfinite(needed) ? fmt::format("about {:.2g} GB", needed / 1e9) : "far more memory";
    const std::string remedy = "Make the planes smaller or the gaps longer, or raise the memory limit";
    return {
        Cause::too_large,
        fmt::format("a grid fine enough for this design needs {}, and the limit is {}{}", amount, to_string(limit),
                    error_reached ? fmt::format("; on the finest grid that fits, the image is uncertain by {:.2g} %",
                                                100 * *error_reached)
                                  : ""),
        error_reached ? remedy + " or the tolerance" : remedy};
}

void check_cells(const Path& path, DataSize limit) {
    const auto memory = [](Shape cells) { return 3.0 * sizeof(Complex) * static_cast<double>(cells.size()); };
    for (int layer = 0; layer < path.design.layer_count(); ++layer) {
        const double needed = memory(path.cells_of_layer(layer));
        if (path.reliefs[layer].samples == 0 || needed <= limit.si()) continue;
        throw Error(
            Cause::too_large,
            fmt::format("following the light through the relief of layer {} needs about {:.2g} GB, and the limit is {}",
                        layer + 1, needed / 1e9, to_string(limit)),
            "Raise the memory limit, or write 'relief: thin' at the top of the design, with no rounding");
    }
    for (const Screen& screen : path.screens) {
        if (memory(screen.shape()) > limit.si()) throw too_large(memory(screen.shape()), limit);
    }
}

/// How many cycles any fringe can go through across the band.
double cycles_across_band(const Path& path, const Layout& layout, const Light& light) {
    double lag = layout.lag;
    for (int index = 0; index < path.design.layer_count(); ++index) {
        const Layer& layer = path.design.layer(index);
        if (layer.kind == Layer::Kind::phase) continue;
        const auto [lowest, highest] = layer.relief.range();
        lag += (highest - lowest) * std::abs(layer.radians_per_unit(light.wavelength)) / (2 * std::numbers::pi);
    }
    return lag * (light.bandwidth / wavelength_at(light, -1));
}

}  // namespace

Solver::Solver(const TwinOptions& options)
    : options_(options),
      backend_(backend_for(options.processor)),
      cache_(static_cast<std::size_t>(lasting_cache(options).si())),
      transmissions_(backend_, lasting_cache(options)) {}

Path Solver::prepared(Path path) {
    check_cells(path, options_.memory_limit);
    if (path.basis.incidence.empty()) path.basis.incidence = find_incidence(path, *this, cache_);
    for (std::size_t screen = 0; screen < path.screens.size() && !path.is_dark; ++screen) {
        for (const Sheet& sheet : path.screens[screen].sheets) {
            if (sheet.layer != Sheet::input && !path.is_sliced(screen)) transmissions_.prepare(path, sheet.layer);
        }
    }
    return path;
}

std::shared_ptr<const Layout> Solver::planned(const Path& path, double most_density, bool serves_nearby_paths) {
    return plan_layout(path, {most_density, options_.memory_limit.si(), serves_nearby_paths}, cache_);
}

void Solver::check_memory(const Path& path, const Layout& layout) const {
    check_cells(path, options_.memory_limit);
    const double memory =
        std::max(layout.memory, 4.0 * sizeof(float) * static_cast<double>(path.design.output.pixels.size()));
    if (memory > options_.memory_limit.si()) throw too_large(memory, options_.memory_limit);
}

std::shared_ptr<const Layout> Solver::layout(const Path& path, double most_density) {
    auto layout = planned(path, most_density, true);
    check_memory(path, *layout);
    return layout;
}

Propagator Solver::propagator(Path path, std::shared_ptr<const Layout> layout) {
    return {prepared(std::move(path)), std::move(layout), backend_, cache_, transmissions_};
}

Propagator Solver::propagator(Path path, double most_density) {
    auto layout = planned(path, most_density, false);
    check_memory(path, *layout);
    return propagator(std::move(path), std::move(layout));
}

/// Inputs that share a design and a light, and with those the propagators.
class Solver::Batch {
public:
    Batch(Solver& solver, const Design& design, const Light& light, const Design& basis)
        : solver_(solver),
          light_(light),
          path_(solver.prepared({design, light.wavelength, light.direction, {basis, light.wavelength}})),
          limit_(solver.options_.memory_limit),
          tolerance_(solver.options_.tolerance.si()),
          propagators_(static_cast<std::size_t>(std::min(limit_, solver.options_.cache_size).si())) {}

    Solution solve(const Field& amplitude) {
        Solution line = solve_line(amplitude);
        if (light_.bandwidth == Length()) return line;
        const double cycles = cycles_across_band(path_, *planned(line.density), light_);
        if (cycles < 0.02 && light_.bandwidth < 0.02 * light_.wavelength) return line;
        return solve_band(amplitude, line, std::numbers::pi / 2 * cycles + 2);
    }

    /// What an input needs on the finest grid that it might come to.
    double most_memory() const { return planned(HUGE_VAL)->memory; }

    /// Keeps the trace while those kept so far are within the memory limit.
    Solution solve_traced(const Field& amplitude) {
        Propagator::Trace trace;
        Solution solution = solve_line(amplitude, &trace);
        std::size_t bytes = 0;
        for (const Propagator::Fields& fields : trace.arriving) bytes += fields.size() * fields[0].bytes();
        const std::size_t kept = traced_bytes_ += bytes;
        if (static_cast<double>(kept) <= limit_.si()) solution.trace = std::move(trace);
        return solution;
    }

    Field field(const Field& amplitude) {
        Propagator::Trace trace;
        const double density = solve_line(amplitude, &trace).density;
        return propagator(0, density)->field_of(trace);
    }

private:
    std::shared_ptr<const Layout> planned(double density) const { return solver_.planned(path_, density, false); }

    std::shared_ptr<const Propagator> propagator(double position, double density) {
        const auto make = [&] {
            // One pass through a thick relief serves 1 % of the wavelength either way.
            const Length wavelength = wavelength_at(light_, position);
            const Length stride = light_.wavelength / 50;
            const Length passed =
                path_.design.relief_model == ReliefOptics::slices
                    ? wavelength
                    : light_.wavelength + std::round((wavelength - light_.wavelength) / stride) * stride;
            return solver_.propagator(
                {path_.design, wavelength, light_.direction, {path_.basis.design, passed, path_.basis.incidence}},
                density);
        };
        return propagators_.get({position, density}, static_cast<std::size_t>(planned(density)->memory), make);
    }

    Image image(const Field& amplitude, double position, double density, Propagator::Trace* trace = nullptr) {
        return propagator(position, density)->forward(amplitude, trace);
    }

    /// Wide planes close together are joined by steep rays that carry next to nothing. So where carrying every ray is
    /// dear, start from a grid that holds the features' first orders, and refine it until the image settles. The error
    /// falls with the spacing or faster, so the last change bounds it.
    Solution solve_line(const Field& amplitude, Propagator::Trace* trace = nullptr) {
        if (light_.sampling > Length()) {
            const double density = 1 / light_.sampling.si();
            return {image(amplitude, 0, density, trace), density};
        }
        constexpr double cheap = 250e6;
        const auto complete = planned(HUGE_VAL);
        std::optional<Image> coarser;
        std::optional<double> change;
        for (double density = 2 / path_.finest_pitch + 2 * beam_band(path_);; density *= 2) {
            const auto next = complete->effort <= cheap ? complete : planned(coarser ? density : 2 * density);
            // Passes are slow, so a grid that needs none is tried first.
            const bool must_wait = complete->sensor_passes > 1 && next->effort <= limit_.si();
            if (complete->memory <= limit_.si() && complete->effort <= 2 * next->effort && !must_wait)
                return {image(amplitude, 0, HUGE_VAL, trace)};
            if (next->memory > limit_.si()) throw too_large(next->memory, limit_, change);
            Image finer = image(amplitude, 0, density, trace);
            if (coarser) change = relative_difference(std::move(*coarser), finer);
            if (change && *change <= tolerance_) return {std::move(finer), density};
            coarser = std::move(finer);
        }
    }

    /// Gauss-Legendre rules of rising order.
    Solution solve_band(const Field& amplitude, const Solution& middle, double always_enough) {
        for (int count = 3; count <= most_wavelengths; count = 2 * count + 1) {
            // The mean over the band, and the two highest Legendre terms that the wavelengths resolve.
            const std::array degrees{0, count - 2, count - 1};
            std::vector<Image> terms(degrees.size(), Image(middle.image.shape()));
            for (const auto [position, weight] : gauss_legendre(count)) {
                const Image sample = position == 0 ? middle.image : image(amplitude, position, middle.density);
                for (std::size_t term = 0; term < degrees.size(); ++term) {
                    add_scaled(terms[term], sample,
                               weight * std::legendre(degrees[term], position) * std::sqrt(2 * degrees[term] + 1));
                }
            }
            // The rule is exact for twice as many terms as it resolves, so the error is what their decay leaves by
            // then.
            const double highest = norm_of(terms[2]);
            const double error = highest * std::clamp(0.35 * std::pow(highest / norm_of(terms[1]), 3), 0.07, 0.35);
            if (count >= always_enough || !(error > tolerance_ * norm_of(terms[0]))) {
                return {std::move(terms[0]), middle.density};
            }
        }
        throw Error(Cause::too_large,
                    fmt::format("the image has not settled with {} wavelengths in the band", most_wavelengths),
                    "Simulate narrower bands and average them, or raise the tolerance");
    }

    Solver& solver_;
    Light light_;
    Path path_;
    DataSize limit_;
    double tolerance_;
    Cache<std::pair<double, double>, Propagator> propagators_;
    std::atomic<std::size_t> traced_bytes_ = 0;
};

std::vector<Solver::Solution> Solver::solve(const Design& design, std::span<const Field> amplitudes, const Light& light,
                                            const Design& basis) {
    check(light);
    if (design.slab) {
        std::vector<Solution> solutions;
        for (Image& powers : port_powers(design, amplitudes, light, cache_, options_.memory_limit))
            solutions.push_back({std::move(powers)});
        return solutions;
    }
    Batch batch(*this, design, light, basis);
    std::vector<Solution> solutions(amplitudes.size());
    run_jobs(static_cast<int>(amplitudes.size()), batch.most_memory(),
             [&](int index) { solutions[index] = batch.solve(amplitudes[index]); });
    return solutions;
}

std::vector<Solver::Solution> Solver::solve_traced(const Design& design, std::span<const Field> amplitudes,
                                                   const Light& light) {
    check(light);
    Batch batch(*this, design, light, design);
    std::vector<Solution> solutions(amplitudes.size());
    run_jobs(static_cast<int>(amplitudes.size()), batch.most_memory(),
             [&](int index) { solutions[index] = batch.solve_traced(amplitudes[index]); });
    return solutions;
}

std::vector<Field> Solver::fields(const Design& design, std::span<const Field> amplitudes, const Light& light) {
    check(light);
    if (light.bandwidth != Length())
        throw Error(Cause::bad_input, "a band of wavelengths has no one field", "Leave out the bandwidth");
    Batch batch(*this, design, light, design);
    std::vector<Field> fields(amplitudes.size());
    run_jobs(static_cast<int>(amplitudes.size()), batch.most_memory(),
             [&](int index) { fields[index] = batch.field(amplitudes[index]); });
    return fields;
}

void Solver::run_jobs(int count, double memory, const std::function<void(int)>& work) const {
    if (memory * std::min(count, core_count()) <= options_.memory_limit.si()) return parallel_jobs(count, work);
    for (int index = 0; index < count; ++index) work(index);
}

void check(const Light& light) {
    if (!(light.wavelength >= 1_pm && light.wavelength <= 1000_mm)) {
        throw Error(Cause::bad_input,
                    fmt::format("a wavelength of {} is not between 1 pm and 1 m", to_string(light.wavelength)),
                    "Give a wavelength such as 525 nm");
    }
    if (!(light.bandwidth >= Length() && light.bandwidth <= light.wavelength)) {
        throw Error(Cause::bad_input,
                    fmt::format("a bandwidth of {} is not between zero and the wavelength", to_string(light.bandwidth)),
                    "Give the band's full width, such as 5 nm");
    }
}

}  // namespace lightbench::twin
