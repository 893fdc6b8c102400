#include "sim/twin/optics/solver.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "sim/twin/backend/choice.hpp"

namespace lightbench::twin {
namespace {

constexpr int most_wavelengths = 255;

double norm_of(const Image& image) {
    double sum = 0;
    for (const double value : image.values()) sum += value * value;
    return std::sqrt(sum);
}

void add_scaled(Image& sum, const Image& image, double scale) {
    for (std::size_t i = 0; i < sum.size(); ++i) sum.data()[i] += static_cast<float>(scale) * image.data()[i];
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

/// How many cycles any fringe can go through across the band.
double cycles_across_band(const Path& path, const Layout& layout, const Light& light) {
    double lag = layout.lag;
    for (int index = 0; index < path.design.layer_count(); ++index) {
        const Layer& layer = path.design.layer(index);
        if (layer.kind == Layer::Kind::phase) continue;
        const auto [lowest, highest] = std::ranges::minmax(layer.relief.values().values());
        lag += (highest - lowest) * std::abs(layer.radians_per_unit(light.wavelength)) / (2 * std::numbers::pi);
    }
    return lag * (light.bandwidth / wavelength_at(light, -1));
}

}  // namespace

Solver::Solver(const TwinOptions& options)
    : options_(options),
      backend_(backend_for(options.processor)),
      cache_(static_cast<std::size_t>(options.cache_size.si())) {}

std::shared_ptr<const Layout> Solver::layout(const Path& path, double most_density) {
    auto layout = plan_layout(path, most_density, cache_);
    double memory = layout->memory;
    for (const Screen& screen : path.screens) {
        memory = std::max(memory, 3.0 * sizeof(Complex) * static_cast<double>(screen.shape().size()));
    }
    memory = std::max(memory, 4.0 * sizeof(float) * static_cast<double>(path.design.output.pixels.size()));
    if (memory > options_.memory_limit.si()) throw too_large(memory, options_.memory_limit);
    return layout;
}

Propagator Solver::propagator(Path path, std::shared_ptr<const Layout> layout) {
    return {std::move(path), std::move(layout), backend_, cache_};
}

Propagator Solver::propagator(Path path, double most_density) {
    auto planned = layout(path, most_density);
    return propagator(std::move(path), std::move(planned));
}

Solver::Solution Solver::solve_line(const Path& path, const Field& amplitude) {
    constexpr double cheap = 250e6;
    const double limit = options_.memory_limit.si();
    const auto complete = plan_layout(path, HUGE_VAL, cache_);
    const auto on = [&](double density) { return Solution{propagator(path, density).forward(amplitude), density}; };

    // Wide planes close together are joined by steep rays that carry next to nothing. Starting from a grid that
    // holds the features' first orders, refine until the image settles. Its error then halves with the spacing.
    std::optional<Solution> coarser;
    std::optional<double> change;
    for (double density = 2 / path.finest_pitch;; density *= 2) {
        const auto next = plan_layout(path, coarser ? density : 2 * density, cache_);
        if (complete->memory <= std::min(limit, std::max(cheap, 2 * next->memory))) return on(HUGE_VAL);
        if (next->memory > limit) throw too_large(next->memory, options_.memory_limit, change);
        Solution finer = on(density);
        if (coarser) change = relative_difference(std::move(coarser->image), finer.image);
        if (change && *change <= options_.tolerance.si()) return finer;
        coarser = std::move(finer);
    }
}

Solver::Solution Solver::solve(const Design& design, const Field& amplitude, const Light& light) {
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
    const Path path(design, light.wavelength, light.direction);
    Solution solution = solve_line(path, amplitude);
    if (light.bandwidth == Length()) return solution;

    const double cycles = cycles_across_band(path, *layout(path, solution.density), light);
    if (cycles < 0.02 && light.bandwidth < 0.02 * light.wavelength) return solution;
    const double always_enough = std::numbers::pi / 2 * cycles + 2;
    const Image middle = std::move(solution.image);
    for (int count = 3;; count = 2 * count + 1) {
        if (count > most_wavelengths) {
            throw Error(Cause::too_large,
                        fmt::format("the image has not settled with {} wavelengths in the band", most_wavelengths),
                        "Simulate narrower bands and average them, or raise the tolerance");
        }
        // The mean over the band, and the two highest Legendre terms that the wavelengths resolve.
        std::array<Image, 3> terms{Image(middle.shape()), Image(middle.shape()), Image(middle.shape())};
        const std::array degrees{0, count - 2, count - 1};
        for (const auto [position, weight] : gauss_legendre(count)) {
            const Image image =
                position == 0 ? middle
                              : propagator({design, wavelength_at(light, position), light.direction}, solution.density)
                                    .forward(amplitude);
            for (int term = 0; term < 3; ++term) {
                add_scaled(terms[term], image,
                           weight * std::legendre(degrees[term], position) * std::sqrt(2 * degrees[term] + 1));
            }
        }
        const double mean = norm_of(terms[0]);
        const double lower = norm_of(terms[1]);
        const double higher = norm_of(terms[2]);
        // The rule is exact for twice as many terms as it resolves, so the error is what their decay leaves by then.
        const double error = higher * std::clamp(0.35 * std::pow(higher / lower, 3), 0.07, 0.35);
        if (count >= always_enough || !(error > options_.tolerance.si() * mean))
            return {std::move(terms[0]), solution.density, count};
    }
}

Field amplitude_of(const InputPlane& input, Field values) {
    if (values.shape() != input.pixels) {
        throw Error(Cause::bad_input,
                    fmt::format("the input has {} rows and {} columns, but the design's has {} and {}", values.rows(),
                                values.columns(), input.pixels.rows, input.pixels.columns),
                    "Resize the image, or change the input's pixels in the design");
    }
    for (Complex& value : values.values()) {
        if (!(std::abs(value.real()) + std::abs(value.imag()) < 1e15F)) {
            throw Error(Cause::bad_input, "the input has a value that is not finite, or above 1e15",
                        "Scale the image so that full brightness is 1");
        }
        if (input.encodes != Encoding::field && value.imag() != 0) {
            throw Error(Cause::bad_input, "the input is complex, but the design's input does not encode a field",
                        "Write 'encodes: field' in the design, or give a real image");
        }
        if (input.encodes != Encoding::intensity) continue;
        if (value.real() < 0) {
            throw Error(Cause::bad_input, fmt::format("the input has a negative intensity, {:.3g}", value.real()),
                        "Clip the image at zero, or write 'encodes: amplitude' in the design");
        }
        value = std::sqrt(value.real());
    }
    return values;
}

Field amplitude_of(const InputPlane& input, const Image& values) {
    Field field(values.shape());
    std::ranges::copy(values.values(), field.data());
    return amplitude_of(input, std::move(field));
}

}  // namespace lightbench::twin
