#include "sim/twin/traced_batch.hpp"

#include <algorithm>
#include <numeric>

#include "sim/twin/optics/elements.hpp"

namespace lightbench::twin {
namespace {

/// Whether the term is a gap that lies between every other part and an objective. Such a gap may pass through zero.
bool faces_objective(const GeometryTerm& term, const Path& path) {
    const Design& design = path.design;
    if (!design.objective || design.stack.empty()) return false;
    const bool forward = path.direction == Direction::forward;
    const int end = forward ? static_cast<int>(design.stack.size()) : 0;
    return term.name == "gap" + std::to_string(forward ? design.gap_count() : 1) &&
           std::holds_alternative<Gap>(forward ? design.stack.back() : design.stack.front()) &&
           std::ranges::count(design.elements, end, &Element::after) == 0;
}

/// A step that turns the steepest wave of the layout by about a hundredth of a cycle.
double step_for(const GeometryTerm& term, const Path& path, const Layout& layout) {
    constexpr double cycles = 0.01;
    if (term.name.starts_with("plate")) return cycles;
    double frequency = 1 / path.finest_pitch;
    double size = 0;
    for (std::size_t space = 0; space < path.spaces.size(); ++space) {
        for (const int axis : {y_axis, x_axis}) {
            const Crossing& crossing = layout.crossings[space][axis];
            frequency = std::max(frequency, crossing.half_band * crossing.law.frequency_step);
            size = std::max({size, -layout.grids[space][axis].first(), -layout.grids[space + 1][axis].first()});
        }
    }
    const double wavelength = path.wavelength.si();
    const double along_beam = 2 * cycles / (wavelength * frequency * frequency);
    if (faces_objective(term, path)) return along_beam;
    if (term.name.starts_with("gap") || term.name.ends_with("focal_length"))
        return std::min(along_beam, cycles * std::abs(term.value));
    if (term.dimension == Dimension::length)
        return cycles / frequency * (term.name.starts_with("sensor") ? path.design.magnification() : 1);
    if (term.name.starts_with("beam")) {
        for (const Space& space : path.spaces) size += std::abs(length_in_air(space, wavelength));
    }
    return cycles / std::max(frequency * size, 1.0);
}

void add_to(std::vector<Image>& sums, std::vector<Image> more) {
    for (std::size_t index = 0; index < sums.size(); ++index) add_scaled(more[index], sums[index], 1);
    sums = std::move(more);
}

}  // namespace

TracedBatch::TracedBatch(const Twin& twin, Design design, std::vector<Field> inputs, Length wavelength,
                         Direction direction)
    : solver_(twin.solver()),
      design_(std::move(design)),
      light_{wavelength, {}, direction},
      amplitudes_(std::move(inputs)) {
    for (Field& input : amplitudes_) input = amplitude_of(design_.input, std::move(input));
    solutions_ =
        design_.slab ? solver_.solve(design_, amplitudes_, light_) : solver_.solve_traced(design_, amplitudes_, light_);
    for (Solver::Solution& solution : solutions_) clip_ripples(solution.image);
}

TracedBatch::Gradients TracedBatch::gradients(std::span<const Image> by_image, const Wanted& wanted) const {
    Gradients sum{.inputs = std::vector<Field>(wanted.inputs ? amplitudes_.size() : 0),
                  .geometry = std::vector<double>(wanted.geometry.size())};
    if (design_.slab) {
        add_through_slab(by_image, wanted, sum);
    } else {
        std::map<double, Indices> by_density;
        for (std::size_t index = 0; index < solutions_.size(); ++index)
            by_density[solutions_[index].density].push_back(index);
        for (const auto& [density, indices] : by_density) add_through_space(density, indices, by_image, wanted, sum);
    }
    for (std::size_t index = 0; index < sum.inputs.size(); ++index) {
        std::ranges::transform(sum.inputs[index].values(), amplitudes_[index].values(), sum.inputs[index].data(),
                               [&](Complex by_amplitude, Complex amplitude) -> Complex {
                                   if (design_.input.encodes == Encoding::field) return std::conj(by_amplitude);
                                   if (design_.input.encodes == Encoding::amplitude) return by_amplitude.real();
                                   return amplitude.real() > 0 ? by_amplitude.real() / (2 * amplitude.real()) : 0;
                               });
    }
    return sum;
}

void TracedBatch::add_through_slab(std::span<const Image> by_image, const Wanted& wanted, Gradients& sum) const {
    if (!wanted.geometry.empty())
        throw Error(Cause::bad_input, "a slab has no gradients for its geometry", "Ask only for layers and inputs");
    SlabPropagator propagator = solver_.slab_propagator(design_, light_.wavelength);
    const Field& transfer = propagator.transfer();
    for (std::size_t index = 0; index < amplitudes_.size(); ++index) {
        SlabPropagator::Trace trace;
        propagator.forward(amplitudes_[index], &trace);
        propagator.backward(trace, by_image[index]);
        if (!wanted.inputs) continue;
        Field& by_input = sum.inputs[index] = Field(design_.input.pixels);
        for (int port = 0; port < transfer.rows(); ++port) {
            for (int coupler = 0; coupler < transfer.columns(); ++coupler)
                by_input.data()[coupler] +=
                    2 * by_image[index](0, port) * std::conj(trace.at_ports[port]) * transfer(port, coupler);
        }
    }
    if (wanted.layers) sum.layers = propagator.relief_gradients();
}

void TracedBatch::add_through_space(double density, const Indices& indices, std::span<const Image> by_image,
                                    const Wanted& wanted, Gradients& sum) const {
    const Path path = solver_.prepared({design_, light_.wavelength, light_.direction});
    Propagator propagator = solver_.propagator(path, density);
    for (std::size_t term = 0; term < wanted.geometry.size(); ++term)
        sum.geometry[term] += geometry_slope(wanted.geometry[term], path, propagator, density, indices, by_image);
    if (!wanted.layers && !wanted.inputs) return;
    for (const std::size_t index : indices) {
        Propagator::Trace again;
        const bool is_kept = !solutions_[index].trace.input.empty();
        if (!is_kept) propagator.forward(amplitudes_[index], &again);
        propagator.backward(is_kept ? solutions_[index].trace : again, by_image[index],
                            wanted.inputs ? &sum.inputs[index] : nullptr);
    }
    if (wanted.layers) add_to(sum.layers, propagator.relief_gradients());
}

double TracedBatch::geometry_slope(const std::string& name, const Path& path, const Propagator& propagator,
                                   double density, const Indices& indices, std::span<const Image> by_image) const {
    if (path.is_dark) return 0;
    const GeometryTerm term = geometry_term(design_, name);
    auto layout = solver_.layout(path, density);
    const double step = step_for(term, path, *layout);
    if (step == 0)
        throw Error(Cause::out_of_range, name + " is zero, and so has no gradient",
                    "Start from a gap between the planes");
    const auto path_at = [&](double change) {
        return Path(moved(design_, {{name, change}}), light_.wavelength, light_.direction, path.basis);
    };
    // A layout has room for a turn or a tilt only if its path has one.
    if (term.dimension == Dimension::angle) layout = solver_.layout(path_at(std::copysign(step, term.value)), density);
    double change = 0;
    for (const double side : {-1, 1}) {
        const Propagator beside = solver_.propagator(path_at(side * step), layout);
        std::vector<double> losses(indices.size());
        solver_.run_jobs(static_cast<int>(indices.size()), layout->memory, [&](int job) {
            const std::size_t index = indices[job];
            const Propagator::Trace& trace = solutions_[index].trace;
            const Image image =
                trace.arriving.empty() ? beside.forward(amplitudes_[index]) : beside.forward_beside(propagator, trace);
            losses[job] = std::transform_reduce(image.data(), image.data() + image.size(), by_image[index].data(), 0.0,
                                                std::plus(), std::multiplies<double>());
        });
        change += side * std::reduce(losses.begin(), losses.end());
    }
    return change / (2 * step);
}

}  // namespace lightbench::twin
