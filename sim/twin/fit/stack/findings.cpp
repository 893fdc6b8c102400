#include "sim/twin/fit/stack/findings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "sim/twin/fit/likeness.hpp"
#include "sim/twin/fit/stack/rotation.hpp"
#include "sim/twin/fit/stack/spectrum.hpp"
#include "sim/twin/fit/stack/wider_beam.hpp"
#include "sim/twin/fit/student.hpp"
#include "sim/twin/fit/summary.hpp"

namespace lightbench::twin {
namespace {

using enum ErrorTerm::Kind;

// Measured light, predicted from a field that was itself measured, reaches a PCC of about 0.9.
constexpr double least_pcc = 0.7;
constexpr double least_detail = 0.25;

/// A capture beside the twin.
struct Likeness {
    CaptureScore score;
    double detail = 0;

    /// A smooth beam has a high PCC with any light that fills the same outline, so its detail must agree too.
    bool is_alike() const { return score.pcc_without_noise >= least_pcc && detail >= least_detail; }
};

double pcc_with(const Capture& capture, Image light, const Match& match, const Target& target) {
    // Under a mosaic the background has the mosaic's pattern.
    const double background = match.brightness > 0 ? (match.background - target.zero_level()) / match.brightness : 0;
    for (float& value : light.values()) value += static_cast<float>(background);
    return correlation(capture, as_sensed(std::move(light), capture));
}

Likeness likeness_of(const Capture& capture, const Target& target, const Image& light) {
    const Match match = target.match(light);
    return {scored(pcc_with(capture, light, match, target), target.residual(match)), target.detail_found(light)};
}

std::vector<Likeness> likenesses_of(const FocalStack& stack, std::span<const std::size_t> indices) {
    std::vector<Likeness> all(stack.poses.size());
    stack.model.for_each(indices, [&](std::size_t index) {
        all[index] = likeness_of(stack.model.captures[index], stack.targets[index], stack.light(index));
    });
    return all;
}

std::vector<std::size_t> unlike(std::span<const Likeness> all, std::span<const std::size_t> indices) {
    std::vector<std::size_t> found;
    std::ranges::copy_if(indices, std::back_inserter(found), [&](std::size_t index) { return !all[index].is_alike(); });
    return found;
}

bool are_most_alike(std::span<const Likeness> all, std::span<const std::size_t> indices) {
    return 3 * unlike(all, indices).size() <= indices.size();
}

std::string how_unlike(const Likeness& likeness) {
    return likeness.score.pcc_without_noise < least_pcc
               ? fmt::format("a PCC with the twin of {:.2f}, under {}", likeness.score.pcc, least_pcc)
               : fmt::format("only {:.0f} % of the twin's fine detail", 100 * std::max(likeness.detail, 0.0));
}

/// The usual slip in preparing a stack that would explain this capture, as a clause; or nothing.
std::string likely_slip(const FocalStack& stack, std::size_t index) {
    StackModel model = stack.model;
    model.errors = stack.options->start;
    const Image light = model.light(index, Pose::Zero(), stack.input(index));
    const auto agreement = [&](const Image& other) { return best_overlay(other, stack.targets[index].levels()).pcc; };
    const double enough = std::max(0.5, (1 + 2 * agreement(light)) / 3);
    const auto explains = [&](const Image& other) { return agreement(other) > enough; };
    const auto mirrored = [](Image image, bool in_x, bool in_y) {
        if (in_y) std::ranges::reverse(image.values());
        for (int y = 0; y < image.rows() && in_x != in_y; ++y)
            std::reverse(image.row(y), image.row(y) + image.columns());
        return image;
    };

    if (explains(mirrored(light, true, false))) return "; it fits when mirrored in x";
    if (explains(mirrored(light, false, true))) return "; it fits when mirrored in y";
    if (explains(mirrored(light, true, true))) return "; it fits when turned by half a turn";
    const Pose reversed = -2 * stack.model.given_distance(index).si() * Pose::Unit(along_beam);
    if (stack.model.design.layer_count() == 0 && explains(model.light(index, reversed, stack.input(index))))
        return "; it fits with the sign of its distance changed, which is the same as the field's conjugate";
    return "; if the input's field is not known, --free input retrieves it";
}

std::vector<std::size_t> not_held_out(const FocalStack& stack) {
    std::vector<std::size_t> indices;
    std::ranges::merge(stack.fitted, stack.set_aside, std::back_inserter(indices));
    return indices;
}

std::optional<std::string> verdict(const FocalStack& stack, std::span<const Likeness> all) {
    const std::vector<std::size_t> fitted = not_held_out(stack);
    for (const auto& [indices, kind] : {std::pair(&fitted, "fitted"), {&stack.held_out, "held-out"}}) {
        if (are_most_alike(all, *indices)) continue;
        const std::vector<std::size_t> poor = unlike(all, *indices);
        const std::size_t worst = std::ranges::min(poor, {}, [&](std::size_t index) { return all[index].score.pcc; });
        return fmt::format(
            "the model does not explain the captures: at the best fit, {} of the {} {} planes are unlike the twin's, "
            "the worst being capture {} with {}{}",
            poor.size(), indices->size(), kind, worst + 1, how_unlike(all[worst]),
            stack.options->free_input    ? "; check the distances, or fit more planes"
            : indices == &stack.held_out ? "; a held-out capture's distance is not fitted, so check it"
                                         : likely_slip(stack, worst));
    }
    return std::nullopt;
}

/// The common error of this kind that the stack's model already has.
double common_error(const FocalStack& stack, Mounting mounting, ErrorTerm::Kind kind) {
    const auto term = sensor_term(stack.model.design, mounting, kind);
    return term && stack.model.errors.contains(term->name) ? stack.model.errors.at(term->name) : 0;
}

double distance_error(const FocalStack& stack, std::size_t index) {
    return stack.poses[index][along_beam] + common_error(stack, stack.model.captures[index].mounting, sensor_gap);
}

void withhold_if(Fit& fit, const std::function<bool(const ErrorTerm&)>& applies, const std::string& why) {
    for (const FittedTerm& each : fit.terms) {
        if (applies(each.term)) fit.withheld.push_back({each.term, each.value, why});
    }
    std::erase_if(fit.terms, [&](const FittedTerm& each) { return applies(each.term); });
}

/// Adds a term for each fitted capture's distance, and returns their margins by capture: zero where there is none.
std::vector<double> add_distances(const FocalStack& stack, std::span<const Likeness> all, Fit& fit) {
    const std::span captures = stack.model.captures;
    const auto planes = static_cast<double>(distinct_planes(captures));
    const bool free = stack.options->free_input;
    std::vector<std::optional<Length>> own(captures.size());
    stack.model.for_each(stack.fitted, [&](std::size_t index) { own[index] = distance_margin(stack, index); });
    const Fit common = fit;
    std::vector<double> margins(captures.size());
    for (const std::size_t index : not_held_out(stack)) {
        const Capture& capture = captures[index];
        const ErrorTerm term{distance_term_name(index), sensor_gap, std::max(0, stack.model.design.gap_count() - 1)};
        const double error = distance_error(stack, index);
        const auto is_its_gap = [&](const auto& each) {
            return each.term.kind == sensor_gap && each.term.acts_on(capture.mounting);
        };
        const auto gap = std::ranges::find_if(common.terms, is_its_gap);
        if (!all[index].is_alike()) {
            fit.withheld.push_back({term, error, "the capture has " + how_unlike(all[index])});
        } else if (free && planes < 3) {
            fit.withheld.push_back({term, error, "a free field can fit any two planes; add a third"});
        } else if (!own[index]) {
            fit.withheld.push_back({term, error, "no one distance fits the capture clearly better than the others"});
        } else if (!free && std::ranges::any_of(common.withheld, is_its_gap)) {
            fit.withheld.push_back({term, error, "the sensor's gap, from which it counts, is withheld"});
        } else {
            // A free field takes up two planes' worth of the residual and of a distance's effect, and more where it
            // also
            // suits what the model lacks.
            const double inflation = free ? 2 * planes / (planes - 2) : 1;
            // It also follows the distances so closely that they settle slowly, and a little off.
            const double unsettled = free ? 3 * std::abs(stack.unsettled[index]) + stack.model.depth(index) / 25 : 0;
            const double by_wavelength = 1.96 * (stack.options->wavelength_error / capture.wavelength) *
                                         (stack.model.given_distance(index).si() + error);
            margins[index] = std::hypot(inflation * own[index]->si() + unsettled, by_wavelength,
                                        !free && gap != common.terms.end() ? gap->margin : 0);
            fit.terms.push_back({term, error, margins[index]});
        }
    }
    return margins;
}

/// With no layers, the sensor's common place is the mean of the captures'. Its interval holds their scatter.
void add_common_pose(const FocalStack& stack, Mounting mounting, std::span<const double> distance_margins, Fit& fit) {
    const Pose mean = stack.common_pose(mounting);
    Pose squares = Pose::Zero();
    double own_margins = 0;
    int count = 0;
    for (const std::size_t index : stack.fitted) {
        if (stack.model.captures[index].mounting != mounting) continue;
        squares += (stack.poses[index] - mean).cwiseAbs2();
        own_margins += distance_margins[index];
        ++count;
    }
    for (const auto [part, kind] : {std::pair(along_beam, sensor_gap), {0, sensor_x}, {1, sensor_y}}) {
        const auto term = sensor_term(stack.model.design, mounting, kind);
        if (!term || count == 0) continue;
        const double value = mean[part] + common_error(stack, mounting, kind);
        if (count < 3) {
            fit.withheld.push_back({*term, value, "under three planes do not show what they have in common"});
            continue;
        }
        const double freedom = count - 1;

        const double floor = part == along_beam ? own_margins / count : stack.model.design.output.pitch.si() / 20;
        fit.terms.push_back(
            {*term, value, std::hypot(student_95(freedom) * std::sqrt(squares[part] / freedom / count), floor)});
    }
}

void add_notes(const FocalStack& stack, std::span<const Likeness> all, Fit& fit) {
    if (stack.options->free_input) {
        fit.ambiguities.emplace_back(
            "with a free field an offset common to all the distances cannot be known, so their intervals hold only for "
            "how they differ from their mean");
        if (stack.held_out.empty())
            fit.ambiguities.emplace_back("no plane is held out, so nothing tests the field: it is made to fit these");
    }
    if (stack.model.margin > 0) {
        fit.ambiguities.emplace_back(
            "the light goes on beyond the input's frame; `simulate` takes that frame as an aperture, and so adds "
            "fringes along its edges");
    }
    for (const std::size_t index : unlike(all, stack.held_out))
        fit.ambiguities.push_back(fmt::format("the held-out capture {} has {}", index + 1, how_unlike(all[index])));
    if (stack.model.design.layer_count() == 0 && stack.options->wavelength_error == Length()) {
        fit.ambiguities.emplace_back(
            "the wavelength and the pitch are taken as exact: 1 % in the one looks like 1 % of every distance, and in "
            "the other like 2 %");
    }
}

}  // namespace

bool explains_fitted(const FocalStack& stack) {
    return are_most_alike(likenesses_of(stack, stack.fitted), stack.fitted);
}

void set_aside_unsupported(FocalStack& stack) {
    const std::vector<Likeness> all = likenesses_of(stack, stack.fitted);
    std::vector<std::optional<Length>> margins(all.size());
    stack.model.for_each(stack.fitted, [&](std::size_t index) {
        if (all[index].is_alike()) margins[index] = distance_margin(stack, index);
    });
    const auto unsupported = [&](std::size_t index) { return !margins[index]; };
    std::ranges::copy_if(stack.fitted, std::back_inserter(stack.set_aside), unsupported);
    std::erase_if(stack.fitted, unsupported);
}

Fit findings_of(const FocalStack& stack, const FocalStack& as_given, Fit common) {
    const std::span captures = stack.model.captures;
    const bool free = stack.options->free_input;
    std::vector<std::size_t> indices(captures.size());
    std::iota(indices.begin(), indices.end(), 0);
    const std::vector<Likeness> all = likenesses_of(stack, indices);

    Fit fit = std::move(common);
    fit.scores.resize(captures.size());
    StackModel as_drawn = as_given.model;
    as_drawn.errors.clear();
    stack.model.for_each(indices, [&](std::size_t index) {
        CaptureScore& score = fit.scores[index] = all[index].score;
        const Image before = as_drawn.light(index, Pose::Zero(), as_given.input(index));
        score.pcc_before = correlation(captures[index], as_sensed(before, captures[index]));
        score.distance = stack.model.given_distance(index) + Length::from_si(distance_error(stack, index));
    });
    if (free && fit.unexplained) fit = {.scores = std::move(fit.scores)};
    if (auto why = verdict(stack, all)) fit.unexplained = std::move(why);
    if (fit.unexplained) return fit;

    const std::vector<double> margins = add_distances(stack, all, fit);
    if (stack.model.design.layer_count() == 0) {
        for (const Mounting mounting : {Mounting::forward, Mounting::backward, Mounting::turned})
            add_common_pose(stack, mounting, margins, fit);
        std::ranges::copy(rotations_found(stack), std::back_inserter(fit.terms));
    }
    if (free) {
        const auto field_stands_in = [](const ErrorTerm& term) {
            return !term.is_of_device() && !term.name.starts_with("capture");
        };
        withhold_if(fit, field_stands_in, "a free field can stand in for it");
        fit.input = without_margin(stack.input(0), stack.model.margin);
    }
    add_notes(stack, all, fit);
    return fit;
}

}  // namespace lightbench::twin
