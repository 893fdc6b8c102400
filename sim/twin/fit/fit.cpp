#include "sim/twin/fit/fit.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "sim/twin/fit/descent.hpp"
#include "sim/twin/fit/likeness.hpp"
#include "sim/twin/fit/stack/focal_stack.hpp"
#include "sim/twin/parallel.hpp"

namespace lightbench::twin {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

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

/// Student's t for a 95 % interval, to 1 %.
double student_95(double freedom) {
    return freedom < 1.5 ? 12.7 : 1.96 + 2.37 / freedom + 2.8 / (freedom * freedom) + 3.6 / std::pow(freedom, 3);
}

/// Margins come from how far parts of the data disagree, not from the noise alone: what the model lacks matters more.
void add_terms(const Problem& problem, const State& state, Fit& fit) {
    constexpr int bands = 8;
    const auto count = state.unknowns.size();
    const MatrixXd whole = normal_matrix(state.slopes);
    const MatrixXd prior = state.prior_weight() * MatrixXd::Identity(count, count);
    const MatrixXd normal = whole.topLeftCorner(count, count) + prior;
    const MatrixXd inverse = inverse_of(normal);
    const double captures = static_cast<double>(state.slopes.size());
    VectorXd by_band = VectorXd::Zero(count);
    for (int band = 0; band < bands; ++band) {
        // The same band of every capture goes together, since a fault such as uneven light is in them all.
        VectorXd pull = VectorXd::Zero(count);
        for (std::size_t index = 0; index < state.slopes.size(); ++index) {
            const auto size = state.residuals[index].size();
            pull += pull_of(state.slopes[index], state.residuals[index], size * band / bands,
                            size * (band + 1) / bands - size * band / bands);
        }
        by_band += (inverse * pull).cwiseAbs2() * bands / (bands - 1.0);
    }
    VectorXd by_capture = VectorXd::Zero(count);
    for (std::size_t index = 0; index < state.slopes.size() && captures > 2; ++index) {
        by_capture += (inverse * pull_of(state.slopes[index], state.residuals[index], 0, state.residuals[index].size()))
                          .cwiseAbs2() *
                      captures / (captures - 1);
    }
    const VectorXd from_prior = (inverse * prior).rowwise().squaredNorm();
    const VectorXd from_wavelength = (inverse * whole.col(count).head(count)).cwiseAbs2();
    const Errors errors = problem.errors_at(state.unknowns);
    for (int index = 0; index < count; ++index) {
        const double scatter = std::max(student_95(bands - 1) * std::sqrt(by_band[index]),
                                        student_95(std::max(2.0, captures - 1)) * std::sqrt(by_capture[index]));
        const double margin = std::hypot(scatter, 1.96 * std::sqrt(from_prior[index] + from_wavelength[index]),
                                         problem.resolution(index));
        const ErrorTerm& term = problem.terms()[index];
        fit.terms.push_back({term, errors.at(term.name), margin * problem.units()[index]});
        if (margin > 0.5) fit.ambiguities.push_back("the captures say little about " + term.name);
        for (int other = 0; other < index; ++other) {
            const double tie = inverse(index, other) / std::sqrt(inverse(index, index) * inverse(other, other));
            if (std::abs(tie) < 0.98) continue;
            fit.ambiguities.push_back(fmt::format("{} and {} can hardly be told apart (correlation {:.3f})",
                                                  problem.terms()[other].name, term.name, tie));
        }
    }
    if (from_wavelength.maxCoeff() == 0)
        fit.ambiguities.emplace_back(
            "the wavelengths are taken as exact: an error in them looks like the same share of every gap");
}

void add_scores(const Problem& problem, std::span<const Capture> captures, const Errors& start, Fit& fit) {
    const Errors errors = fit.errors();
    fit.scores.resize(captures.size());
    parallel_jobs(static_cast<int>(captures.size()), [&](int index) {
        const Capture& capture = captures[index];
        Errors all = start;
        for (const auto& [name, value] : errors) all[name] = value;
        const Image after = problem.predict(capture, all);
        const double plain = correlation(capture, after, 0);
        fit.scores[index] = {correlation(capture, problem.predict(capture, {}), 0), plain,
                             std::max(plain, correlation(capture, after, 1))};
    });
}

/// Why the model does not explain images, if it does not.
void judge_images(const Problem& problem, std::span<const Capture> captures, Fit& fit) {
    // Pixels that are too large to show speckle look much alike for any device.
    const double least = problem.pixel() > 4 * problem.detail() ? good_agreement : 0.9;
    const auto worst = std::ranges::min_element(fit.scores, {}, &CaptureScore::pcc_without_noise);
    if (worst->pcc_without_noise >= least) return;
    const auto poor =
        std::ranges::count_if(fit.scores, [&](const CaptureScore& score) { return score.pcc_without_noise < least; });
    fit.unexplained = fmt::format(
        "the model does not explain the captures: at the best fit, {} of {} have a PCC with the twin under {}, the "
        "worst being capture {} with {:.2f}",
        poor, captures.size(), least, worst - fit.scores.begin() + 1, worst->pcc);
}

double worst_pcc(const Fit& fit) {
    return std::ranges::min(fit.scores, {}, &CaptureScore::pcc_without_noise).pcc_without_noise;
}

double mean_pcc(const Fit& fit) {
    double sum = 0;
    for (const CaptureScore& score : fit.scores) sum += score.pcc;
    return sum / static_cast<double>(fit.scores.size());
}

/// An object that is far out of focus looks much the same from the other side of the focus. Where such a mounting
/// fits only fairly, this is the other side.
std::optional<Errors> refocused(const Problem& problem, std::span<const Capture> captures, const Fit& fit) {
    Errors errors = fit.errors();
    for (std::size_t index = 0; index < fit.terms.size(); ++index) {
        const auto& [term, value, margin] = fit.terms[index];
        if (term.kind != ErrorTerm::Kind::object_gap || std::abs(value) < problem.units()[static_cast<int>(index)] / 2)
            continue;
        for (std::size_t capture = 0; capture < captures.size(); ++capture) {
            if (term.acts_on(captures[capture].mounting) && fit.scores[capture].pcc_without_noise < good_agreement)
                errors[term.name] = -value;
        }
    }
    return errors != fit.errors() ? std::optional(errors) : std::nullopt;
}

/// A few ports cannot be binned, and one capture of them says little: so all are fitted, and judged, together.
Fit fit_ports(const Problem& problem, std::span<const Capture> captures, const FitOptions& options) {
    const Stage stage{1, choose(captures, captures.size()), true, true};
    std::vector<Errors> guesses = options.guesses;
    for (int step = -8; step <= 8; ++step)
        guesses.push_back({{problem.terms()[0].name, problem.units()[0] * step / 4}});
    State state{best_guess(problem, stage, guesses)};
    descend(problem, stage, 20, state);
    Fit result;
    add_terms(problem, state, result);
    add_scores(problem, captures, options.start, result);
    if (mean_pcc(result) < good_agreement) {
        result.unexplained = fmt::format(
            "the model does not explain the captures: at the best fit, their mean PCC with the twin is {:.2f}, under "
            "{}",
            mean_pcc(result), good_agreement);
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
    constexpr int coarsest_bins = 20;
    constexpr std::size_t most_features = 500'000;
    if (choose(captures, 1).empty())
        throw Error(Cause::bad_input, "there is no capture to fit", "Give at least one that is not held out");
    if (design.slab && design.output.pixels.size() < 3) {
        throw Error(Cause::bad_input, "each capture's brightness is free, so under three ports say nothing",
                    "Fit a design with more ports");
    }
    const Problem problem(design, captures, twin, options);
    if (problem.terms().empty())
        throw Error(Cause::bad_input, "the design has nothing to fit",
                    design.slab ? "Give its slab a thickness" : "Give it a gap or a layer");
    if (design.slab) return fit_ports(problem, captures, options);
    const Shape shape = captures.front().image.shape();
    int finest = 1;
    while (binned_shape(shape, finest).size() > most_features) ++finest;

    // Coarse bins see where the light goes, over a wide range of errors; fine ones see the speckle, which pins them
    // down.
    const auto attempt = [&](bool careful, const std::optional<Errors>& start) {
        State state;
        const int coarsest =
            std::max(2, std::max(shape.rows, shape.columns) / (careful ? coarsest_bins / 2 : coarsest_bins));
        state.unknowns = start ? problem.unknowns_for(*start)
                               : best_guess(problem, {coarsest, choose(captures, 2)}, options.guesses);
        for (int binning = coarsest; binning > finest; binning = (binning + 1) * 2 / 5) {
            const bool sees_speckle = binning * problem.pixel() < 6 * problem.detail();
            const Stage stage{binning, choose(captures, careful ? 4 : 2), careful || sees_speckle};
            descend(problem, stage, 6, state);
            if (borrow_pose(problem, stage, state)) descend(problem, stage, 6, state);
            const bool is_last = (binning + 1) * 2 / 5 <= finest;
            for (int hops = 0; is_last && hops < 4 && hop_in_focus(problem, captures, stage, state); ++hops)
                descend(problem, stage, 6, state);
        }
        descend(problem, {finest, choose(captures, 8), true, true}, 5, state);
        Fit result;
        add_terms(problem, state, result);
        add_scores(problem, captures, options.start, result);
        judge_images(problem, captures, result);
        return result;
    };
    Fit best = attempt(false, std::nullopt);
    const auto keep_better = [&](Fit other) {
        if (mean_pcc(other) > mean_pcc(best)) best = std::move(other);
    };
    if (const auto start = refocused(problem, captures, best)) keep_better(attempt(false, start));
    if (worst_pcc(best) < good_agreement && mean_pcc(best) > 0.3) keep_better(attempt(true, std::nullopt));
    if (worst_pcc(best) < good_agreement) {
        best.ambiguities.push_back(fmt::format(
            "the agreement is only fair (PCC {:.2f}), so the errors may lie outside their intervals", worst_pcc(best)));
    }
    return best;
}

}  // namespace lightbench::twin
