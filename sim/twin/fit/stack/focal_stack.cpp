#include "sim/twin/fit/stack/focal_stack.hpp"

#include <algorithm>

#include "common/metrics.hpp"
#include "sim/twin/fit/stack/findings.hpp"
#include "sim/twin/fit/stack/retrieval.hpp"
#include "sim/twin/fit/stack/rotation.hpp"
#include "sim/twin/fit/stack/wider_beam.hpp"

namespace lightbench::twin {
namespace {

void check_stack(const Design& design, std::span<const Capture> captures, const FitOptions& options) {
    if (design.slab) {
        throw Error(Cause::bad_input, "a slab has ports, so it has no focal stack and no field to refine",
                    "Leave out the distances and --free input");
    }
    if (design.magnification() != 1) {
        throw Error(Cause::bad_input, "a focal stack cannot be fitted behind an objective that magnifies",
                    "Make its magnification 1, and give the output's pitch as a pixel's size before the objective");
    }
    if (std::ranges::all_of(captures, &Capture::held_out))
        throw Error(Cause::bad_input, "there is no capture to fit", "Give at least one that is not held out");
    if (!options.free_input) return;
    if (std::ranges::any_of(captures, [&](const Capture& each) { return each.amplitude != captures[0].amplitude; })) {
        throw Error(Cause::bad_input, "the input is free, but the captures have different inputs",
                    "Fit one input at a time, and give all of its captures the same starting field");
    }
    if (distinct_planes(captures) < 2) {
        throw Error(Cause::bad_input, "the input is free, but one plane says nothing of a field's phase",
                    "Fit captures at three or more distances");
    }
}

/// The nearest and the farthest of the fitted captures.
std::vector<std::size_t> end_planes(const FocalStack& stack) {
    const auto [near, far] = std::ranges::minmax(
        stack.fitted, {}, [&](std::size_t index) { return abs(stack.model.given_distance(index)); });
    return near == far ? std::vector{near} : std::vector{near, far};
}

/// Keeps what `change` does to the stack if that explains the captures clearly better.
bool keep_if_better(FocalStack& stack, const std::function<void(FocalStack&)>& change) {
    FocalStack changed = stack;
    change(changed);
    if (!(changed.cost(end_planes(stack)) < 0.95 * stack.cost(end_planes(stack)))) return false;
    stack = std::move(changed);
    return true;
}

bool lights_its_edge(const FocalStack& stack) {
    return std::ranges::any_of(stack.model.captures, is_lit_at_edge, &Capture::amplitude);
}

/// An input may be an aperture or a crop of a wider beam, and its pixels may be flat squares or samples of a smooth
/// field. The captures say which. Returns whether the model changed.
bool choose_edge_and_grid(FocalStack& stack) {
    constexpr double most_memory = 100e6;
    bool changed = lights_its_edge(stack) && keep_if_better(stack, [](FocalStack& other) {
                       other.continue_inputs(other.model.margin > 0 ? 0 : other.model.useful_margin());
                   });
    const auto can_be_finer = [&] {
        const auto layout = stack.model.layout(end_planes(stack).front(), Pose::Zero());
        return !layout->is_complete && layout->memory < most_memory &&
               stack.model.density * stack.model.captures[0].wavelength.si() < 4;
    };
    while (can_be_finer() && keep_if_better(stack, [](FocalStack& other) { other.model.density *= 2; })) changed = true;
    return changed;
}

/// Takes more wavelengths for each band until the images settle. Returns whether it took any.
bool sample_bands(FocalStack& stack) {
    constexpr int most_lines = 15;
    const std::size_t index = std::ranges::max(stack.fitted, {}, [&](std::size_t each) {
        return stack.model.captures[each].bandwidth.si() *
               (abs(stack.model.given_distance(each)) + stack.model.design.input.pitch).si();
    });
    const int before = stack.model.lines;
    for (StackModel finer = stack.model;
         stack.model.captures[index].bandwidth > Length() && finer.lines < most_lines;) {
        finer.lines = 2 * finer.lines + 1;
        const Image light = finer.light(index, stack.poses[index], stack.input(index));
        if (pcc(light.values(), stack.light(index).values()).value_or(1) > 0.9999) break;
        stack.model.lines = finer.lines;
    }
    return stack.model.lines != before;
}

/// A stack of gaps alone.
FocalStack placed_in_free_space(const Design& design, std::span<const Capture> captures, const Twin& twin,
                                const FitOptions& options) {
    // The grids fade out the top fifth of their band, so this carries all that the pixels can hold.
    const double density = 1.25 / std::min(design.input.pitch, captures[0].sensor.value_or(design.output).pitch).si();
    FocalStack stack({design, captures, &twin.solver(), options.start, density}, options);
    if (lights_its_edge(stack)) stack.continue_inputs(stack.model.useful_margin());
    sample_bands(stack);
    place_fitted(stack, !options.free_input);
    if (choose_edge_and_grid(stack)) {
        // Finer fringes need more of the band.
        sample_bands(stack);
        std::ranges::fill(stack.poses, Pose::Zero());
        place_fitted(stack, !options.free_input);
    }
    if (!options.free_input && find_rotation(stack)) place_fitted(stack, true);
    return stack;
}

/// The density that the twin itself chooses for the nearest plane.
double density_for_layers(const FocalStack& stack) {
    const std::size_t index = end_planes(stack).front();
    const Capture& capture = stack.model.captures[index];
    const Design system = stack.model.system(index, Pose::Zero());
    const Light light{capture.wavelength, {}, direction_of(capture.mounting)};
    Solver& solver = *stack.model.solver;
    const double chosen = solver.solve(system, {&capture.amplitude, 1}, light).front().density;
    if (std::isfinite(chosen)) return chosen;
    return std::max(1.1 * solver.layout(Path(system, light.wavelength, light.direction), chosen)->full_density,
                    2 / system.input.pitch.si());
}

/// The captures, with what is each one's own of its pose written into its distance and its sensor.
std::vector<Capture> as_placed(const FocalStack& stack) {
    std::vector<Capture> placed(stack.model.captures.begin(), stack.model.captures.end());
    for (std::size_t index = 0; index < placed.size(); ++index) {
        Capture& capture = placed[index];
        const Pose& pose = stack.poses[index];
        capture.distance = stack.model.given_distance(index) + Length::from_si(pose[along_beam]);
        capture.sensor = capture.sensor.value_or(stack.model.design.output);
        capture.sensor->offset.x += Length::from_si(pose[0]);
        capture.sensor->offset.y += Length::from_si(pose[1]);
    }
    return placed;
}

/// A stack behind layers. The common terms and each capture's own pose are fitted in turn, and the former go to
/// `common`.
FocalStack placed_behind_layers(const Design& design, std::span<const Capture> captures, const Twin& twin,
                                const FitOptions& options, Fit& common) {
    constexpr int most_rounds = 3;
    FocalStack stack({design, captures, &twin.solver(), options.start}, options);
    stack.model.density = density_for_layers(stack);
    sample_bands(stack);
    FitOptions from_here = options;
    for (int round = 1;; ++round) {
        common = fit_common_terms(design, as_placed(stack), twin, from_here);
        for (const auto& [name, value] : common.errors()) stack.model.errors[name] = value;
        const FocalStack before = stack;
        place_fitted(stack, true);
        if (round == most_rounds || stack.cost(stack.fitted) > 0.9 * before.cost(stack.fitted)) break;
        place_the_rest(stack);
        const FocalStack placed = stack;
        for (std::size_t index = 0; index < captures.size(); ++index)
            stack.poses[index] -= placed.common_pose(captures[index].mounting);
        from_here.start = stack.model.errors;
        from_here.guesses.clear();
    }
    return stack;
}

}  // namespace

bool is_focal_stack(std::span<const Capture> captures, const FitOptions& options) {
    return options.free_input ||
           std::ranges::any_of(captures, [](const Capture& each) { return each.distance.has_value(); });
}

Fit fit_focal_stack(const Design& design, std::span<const Capture> captures, const Twin& twin,
                    const FitOptions& options) {
    check_stack(design, captures, options);
    Fit common;
    FocalStack stack = design.layer_count() > 0 ? placed_behind_layers(design, captures, twin, options, common)
                                                : placed_in_free_space(design, captures, twin, options);
    const FocalStack as_given = stack;
    if (options.free_input) {
        const bool start_is_near = explains_fitted(stack);
        if (!start_is_near) {
            std::ranges::fill(stack.poses, Pose::Zero());
            stack.model.errors = options.start;
            if (design.layer_count() == 0) stack.continue_inputs(stack.model.useful_margin());
            common.unexplained = "the starting field does not explain the captures";
        }
        retrieve_input(stack, start_is_near);
        if (sample_bands(stack)) retrieve_input(stack, true);
    } else {
        set_aside_unsupported(stack);
    }
    place_the_rest(stack);
    return findings_of(stack, as_given, std::move(common));
}

}  // namespace lightbench::twin
