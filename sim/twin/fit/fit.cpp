#include "sim/twin/fit/fit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "sim/twin/fit/descent.hpp"
#include "sim/twin/fit/intervals.hpp"
#include "sim/twin/fit/likeness.hpp"
#include "sim/twin/fit/noise.hpp"
#include "sim/twin/fit/stack/focal_stack.hpp"

namespace lightbench::twin {
namespace {

constexpr double good_agreement = 0.97;

/// An equal number of each mounting's captures, spread over their wavelengths, and all with the device out.
std::vector<std::size_t> choose(std::span<const Capture> captures, std::size_t most_in_all) {
    std::vector<std::size_t> chosen;
    std::map<Mounting, std::vector<std::size_t>> groups;
    for (std::size_t index = 0; index < captures.size(); ++index) {
        if (!captures[index].held_out)
            (captures[index].device_out ? chosen : groups[captures[index].mounting]).push_back(index);
    }
    for (auto& [mounting, group] : groups) {
        std::ranges::stable_sort(group, std::greater(), [&](std::size_t index) { return captures[index].wavelength; });
        const std::size_t count = std::min(group.size(), std::max<std::size_t>(1, most_in_all / groups.size()));
        for (std::size_t place = 0; place < count; ++place) chosen.push_back(group[place * group.size() / count]);
    }
    return chosen;
}

/// How alike neighbouring pixels are in a small change of the image: the median over the terms.
double speckle_correlation(const Problem& problem, const Stage& stage, const State& state) {
    const Shape shape = binned_shape(problem.captures()[stage.captures.front()].image.shape(), stage.binning);
    std::vector<double> correlations;
    for (const auto& column : state.jacobian.front().colwise()) {
        if (!column.isZero(0)) correlations.push_back(neighbour_correlation({column.data(), shape.size()}, shape));
    }
    std::ranges::sort(correlations);
    return correlations.empty() ? 1 : correlations[correlations.size() / 2];
}

/// Also gives the residual over the noise.
std::pair<CaptureScore, double> score_of(const Capture& capture, const Image& sensed, double speckle) {
    Residual residual = residual_of(capture, sensed, speckle);
    const double over_noise = residual.over_noise;
    return {scored(correlation(capture, sensed), std::move(residual)), over_noise};
}

/// Where the search has come to, and how well the quick model then agrees with the captures that it used.
struct Candidate {
    State state;
    std::map<std::size_t, double> pccs;  ///< By capture, allowing for noise.

    double worst() const { return std::ranges::min(pccs | std::views::values); }
    double mean() const {
        double sum = 0;
        for (const auto& [index, pcc] : pccs) sum += pcc;
        return sum / static_cast<double>(pccs.size());
    }
};

/// Coarse bins see where the light goes, over a wide range of errors; fine ones see the speckle, which pins them down.
Candidate search(const Problem& problem, int finest, bool careful, const std::optional<Errors>& start,
                 std::span<const Errors> guesses) {
    constexpr int coarsest_bins = 20;
    const auto captures = problem.captures();
    const Shape shape = captures.front().image.shape();
    const int coarsest =
        std::max(2, std::max(shape.rows, shape.columns) / (careful ? coarsest_bins / 2 : coarsest_bins));
    const std::vector<std::size_t> chosen = choose(captures, careful ? 4 : 2);
    State state{start ? problem.unknowns().values_for(*start)
                      : best_guess(problem, {coarsest, choose(captures, 2)}, guesses)};
    for (int binning = coarsest; binning > finest; binning = (binning + 1) * 2 / 5) {
        const bool sees_speckle = careful || binning * problem.pixel() < 6 * problem.detail();
        const Stage stage{binning, chosen, sees_speckle ? Stage::Detail::speckle : Stage::Detail::outline};
        descend(problem, stage, 6, state);
        if (borrow_pose(problem, stage, state)) descend(problem, stage, 6, state);
        const bool is_last = (binning + 1) * 2 / 5 <= finest;
        for (int hops = 0; is_last && hops < 4 && hop_in_focus(problem, stage, state); ++hops)
            descend(problem, stage, 6, state);
    }
    const Stage last{finest, chosen, Stage::Detail::pixels};
    descend(problem, last, 6, state);
    Candidate candidate{state};
    const Errors errors = problem.unknowns().errors_at(state.values);
    const double speckle = speckle_correlation(problem, last, state);
    for (const std::size_t index : chosen)
        candidate.pccs[index] = score_of(captures[index], problem.predict_quickly(captures[index], errors), speckle)
                                    .first.pcc_without_noise;
    return candidate;
}

/// An object that is far out of focus looks much the same from the other side of the focus. Where such a mounting
/// fits only fairly, this is the other side.
std::optional<Errors> refocused(const Problem& problem, const Candidate& candidate, double good) {
    const Unknowns& unknowns = problem.unknowns();
    const Errors found = unknowns.errors_at(candidate.state.values);
    Errors errors = found;
    for (int index = 0; index < unknowns.count(); ++index) {
        const ErrorTerm& term = unknowns.term(index);
        if (term.kind != ErrorTerm::Kind::object_gap || std::abs(found.at(term.name)) < unknowns.unit(index) / 2)
            continue;
        for (const auto& [capture, pcc] : candidate.pccs) {
            if (term.acts_on(problem.captures()[capture].mounting) && pcc < good)
                errors[term.name] = -found.at(term.name);
        }
    }
    return errors != found ? std::optional(errors) : std::nullopt;
}

/// A tilt moves the light on every plane at once, so it is the likeliest to lie beyond a descent's reach.
std::vector<Errors> with_tilts(const Unknowns& unknowns, std::span<const Errors> guesses) {
    std::vector<Errors> all(guesses.begin(), guesses.end());
    for (int y = -3; y <= 3; ++y) {
        for (int x = -3; x <= 3; ++x) {
            Errors guess;
            for (int index = 0; index < unknowns.count(); ++index) {
                const ErrorTerm& term = unknowns.term(index);
                if (term.kind == ErrorTerm::Kind::tilt_x) guess[term.name] = 0.6 * x * unknowns.unit(index);
                if (term.kind == ErrorTerm::Kind::tilt_y) guess[term.name] = 0.6 * y * unknowns.unit(index);
            }
            if (!guess.empty()) all.push_back(std::move(guess));
        }
    }
    return all;
}

Candidate best_candidate(const Problem& problem, int finest, std::span<const Errors> guesses) {
    // The quick model has the reliefs as they were at the start, so it cannot agree fully.
    constexpr double good = 0.93;
    Candidate best = search(problem, finest, false, std::nullopt, guesses);
    const auto keep_better = [&](Candidate other) {
        if (other.mean() > best.mean()) best = std::move(other);
    };
    if (const auto start = refocused(problem, best, good)) keep_better(search(problem, finest, false, start, {}));
    if (best.worst() < good && best.mean() > 0.3)
        keep_better(search(problem, finest, true, std::nullopt, with_tilts(problem.unknowns(), guesses)));
    return best;
}

/// Rounded edges need every etched layer sampled finely. That is out of proportion where features are wide or many.
bool can_afford_rounding(Design design, std::span<const Capture> captures) {
    constexpr std::size_t most_cells = 12'000'000;
    const Length bluest = std::ranges::min_element(captures, {}, &Capture::wavelength)->wavelength;
    std::size_t cells = 0;
    for (int index = 0; index < design.layer_count(); ++index) {
        Layer& layer = design.layer(index);
        layer.rounding = layer.pitch;
        const ReliefPlan plan = plan_relief(layer, bluest, ReliefOptics::thin);
        if (plan.samples > 0 && layer.pitch > 8 * bluest) return false;
        if (plan.samples > 0) cells += plan.cells(layer.relief.shape()).size();
    }
    return cells <= most_cells;
}

/// The errors with a held-out capture's own sideways shift, since a stage or the beam may have drifted.
Errors with_own_shift(const Design& design, const Capture& capture, const Twin& twin, Errors errors, int finest) {
    const auto is_shift = [](const ErrorTerm& term) {
        return term.kind == ErrorTerm::Kind::sensor_x || term.kind == ErrorTerm::Kind::sensor_y;
    };
    const FitOptions options;
    const Problem problem(design, {&capture, 1}, twin, options, {design, {&capture, 1}, errors, is_shift});
    const Stage fine{finest, {0}, Stage::Detail::pixels};
    State state{Eigen::VectorXd::Zero(problem.unknowns().count())};
    if (state.values.size() == 0) return errors;
    const double unshifted = cost_of(problem.residuals(state.values, fine));
    descend(problem, {4 * finest, {0}, Stage::Detail::speckle}, 3, state);
    descend(problem, fine, 3, state);
    return cost_of(state.residuals) < 0.9 * unshifted ? problem.unknowns().errors_at(state.values) : errors;
}

/// Scores every capture, each with its `errors`, and gives the terms their intervals.
Fit conclude(Problem& problem, const Stage& stage, const State& state, std::span<const Errors> errors) {
    const auto captures = problem.captures();
    const double speckle = speckle_correlation(problem, stage, state);
    Fit fit;
    std::vector<double> over_noise;
    for (std::size_t index = 0; index < captures.size(); ++index) {
        auto [score, ratio] = score_of(captures[index], problem.predict(captures[index], errors[index]), speckle);
        fit.scores.push_back(std::move(score));
        over_noise.push_back(ratio);
    }
    std::vector<double> fitted;
    fitted.reserve(stage.captures.size());
    for (const std::size_t index : stage.captures) fitted.push_back(over_noise[index]);
    add_terms(problem, stage, state, fitted, fit);
    if (const double worst = std::ranges::max(over_noise); worst > 1.5) {
        fit.ambiguities.push_back(
            fmt::format("the residual is up to {:.1f} times the captures' noise, so the bench has something that the "
                        "twin lacks, and the intervals are wider for it",
                        worst));
    }
    if (problem.uses_slices())
        fit.ambiguities.emplace_back(
            "the fit and its scores take each capture through the reliefs, as 'relief: slices' does");
    problem.use_slices(false);
    for (std::size_t index = 0; index < captures.size(); ++index)
        fit.scores[index].pcc_before =
            correlation(captures[index], problem.predict(captures[index], problem.unknowns().start()));
    return fit;
}

/// Why the model does not explain images, if it does not.
void judge_images(const Problem& problem, Fit& fit) {
    // Pixels that are too large to show speckle look much alike for any device.
    const double least = problem.pixel() > 4 * problem.detail() ? good_agreement : 0.85;
    const auto worst = std::ranges::min_element(fit.scores, {}, &CaptureScore::pcc_without_noise);
    if (worst->pcc_without_noise >= least) return;
    const auto poor =
        std::ranges::count_if(fit.scores, [&](const CaptureScore& score) { return score.pcc_without_noise < least; });
    fit.unexplained = fmt::format(
        "the model does not explain the captures: at the best fit, {} of {} have a PCC with the twin under {}, the "
        "worst being capture {} with {:.2f}",
        poor, fit.scores.size(), least, worst - fit.scores.begin() + 1, worst->pcc);
}

/// A few ports cannot be binned, and one capture of them says little: so all are fitted, and judged, together.
Fit fit_ports(Problem& problem, const FitOptions& options) {
    const auto captures = problem.captures();
    const Unknowns& unknowns = problem.unknowns();
    const Stage stage{1, choose(captures, captures.size()), Stage::Detail::exact};
    std::vector<Errors> guesses = options.guesses;
    for (int step = -8; step <= 8; ++step) guesses.push_back({{unknowns.term(0).name, unknowns.unit(0) * step / 4}});
    State state{best_guess(problem, stage, guesses)};
    descend(problem, stage, 20, state);
    Fit result = conclude(problem, stage, state, std::vector(captures.size(), unknowns.errors_at(state.values)));
    double mean = 0;
    for (const CaptureScore& score : result.scores) mean += score.pcc / static_cast<double>(captures.size());
    if (mean < good_agreement) {
        result.unexplained = fmt::format(
            "the model does not explain the captures: at the best fit, their mean PCC with the twin is {:.2f}, under "
            "{}",
            mean, good_agreement);
    }
    return result;
}

}  // namespace

Errors Fit::errors() const {
    Errors errors;
    for (const FittedTerm& fitted : terms) errors[fitted.term.name] = fitted.value;
    for (const WithheldTerm& each : withheld) errors[each.term.name] = each.value;
    return errors;
}

Fit fit(const Design& design, std::span<const Capture> captures, const Twin& twin, const FitOptions& options) {
    return (is_focal_stack(captures, options) ? fit_focal_stack : fit_common_terms)(design, captures, twin, options);
}

Fit fit_common_terms(const Design& design, std::span<const Capture> captures, const Twin& twin,
                     const FitOptions& options) {
    constexpr std::size_t most_features = 500'000;
    if (choose(captures, 1).empty())
        throw Error(Cause::bad_input, "there is no capture to fit", "Give at least one that is not held out");
    if (design.slab && design.output.pixels.size() < 3) {
        throw Error(Cause::bad_input, "each capture's brightness is free, so under three ports say nothing",
                    "Fit a design with more ports");
    }
    const auto is_free = [&](const ErrorTerm& term) {
        using enum ErrorTerm::Kind;
        if (term.kind == rounding && !can_afford_rounding(design, captures)) return false;
        // A tilt cannot be told from the device's offsets, so it is known if they are.
        const bool is_tilt = term.kind == tilt_x || term.kind == tilt_y;
        return !options.device_is_known || (about(term.kind).owner == ErrorKind::Owner::mounting && !is_tilt);
    };
    Problem problem(design, captures, twin, options, {design, captures, options.start, is_free});
    if (problem.unknowns().count() == 0)
        throw Error(Cause::bad_input, "the design has nothing to fit",
                    design.slab ? "Give its slab a thickness" : "Give it a gap or a layer");
    if (design.slab) return fit_ports(problem, options);
    int finest = 1;
    while (binned_shape(captures.front().image.shape(), finest).size() > most_features) ++finest;

    Candidate found = best_candidate(problem, finest, options.guesses);
    Stage stage{finest, {}, Stage::Detail::exact};
    for (const auto& [index, pcc] : found.pccs) stage.captures.push_back(index);
    // The last descent is slow, and cannot rescue a search that found nothing.
    const bool is_hopeless = found.mean() < 0.6;
    if (!is_hopeless) {
        stage.captures = choose(captures, 8);
        refine(problem, stage, found.state);
    }
    std::vector errors(captures.size(), problem.unknowns().errors_at(found.state.values));
    for (const std::size_t index : stage.captures)
        errors[index] = problem.unknowns().errors_at(found.state.simulated_at.value_or(found.state.values));
    for (std::size_t index = 0; index < captures.size() && !is_hopeless; ++index) {
        if (captures[index].held_out)
            errors[index] = with_own_shift(design, captures[index], twin, errors[index], finest);
    }
    Fit result = conclude(problem, stage, found.state, errors);
    if (const auto given = std::ranges::count(captures, false, &Capture::held_out);
        !is_hopeless && given > std::ssize(stage.captures))
        result.ambiguities.push_back(
            fmt::format("{} of the {} captures that are not held out were fitted, and the rest only scored",
                        stage.captures.size(), given));
    judge_images(problem, result);
    return result;
}

}  // namespace lightbench::twin
