#include "calibration/procedures/appraisal.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "calibration/adjustments.hpp"
#include "calibration/comparison.hpp"
#include "calibration/model.hpp"
#include "calibration/procedures/registration.hpp"
#include "common/metrics.hpp"
#include "common/svg_plot.hpp"

namespace lightbench::calibration {
namespace {

constexpr std::size_t held_out_objects = 3;
constexpr double least_held_out_pcc = 0.9;

std::vector<Scene> held_out_scenes(const Context& context) {
    std::vector<std::string> objects;
    for (const auto& [name, image] : context.optics.objects) {
        if (name != context.optics.calibration_object && pcc(image.values(), image.values())) objects.push_back(name);
    }
    if (objects.empty())
        throw unsound("the fit cannot be tested without a second object", "Add one to 'selectors.object'");
    std::vector<Length> lines = rising_lines(context);
    if (lines.size() > 2) lines = {lines.begin() + 1, lines.end() - 1};
    std::vector<Scene> scenes;
    const std::size_t count = std::min(objects.size(), held_out_objects);
    scenes.reserve(count);
    for (std::size_t index = 0; index < count; ++index) {
        scenes.push_back(scene_in(View::forward, objects[index * objects.size() / count],
                                  lines[(2 * index + 1) * lines.size() / (2 * count)]));
    }
    return scenes;
}

/// The mean of each score over `scenes`.
std::map<std::string, double> mean_scores(const Context& context, Rig& rig, const std::vector<Scene>& scenes) {
    const Comparer comparer(context.optics, context.records, context.twin);
    const auto frames_of = [&](const Scene& scene) {
        return rig.measure({.scene = scene, .trim = trim_for(context.optics, context.records, scene)});
    };
    std::map<std::string, double> means;
    for (const Scene& scene : scenes) {
        Scene bare = scene;
        bare.device_in = false;
        const Signals reference =
            context.optics.can_take_out && !scene.backward ? comparer.signals(bare, frames_of(bare), {}) : Signals();
        for (const auto& [name, score] : comparer.compare(scene, frames_of(scene), {}, reference).scores)
            means[name] += score / static_cast<double>(scenes.size());
    }
    return means;
}

/// "layer 2's offset is out by +2.10 ± 0.05 um, -0.40 ± 0.05 um". Empty where no term differs from the design's for
/// sure. A term that the fit withheld has no error, and is not quoted.
std::string described(const ErrorGroup& group, const Record& record) {
    std::vector<std::string> values;
    bool differs = false;
    for (const twin::ErrorTerm& term : group.terms) {
        const auto error = record.values.find(term.name + "_error");
        if (error == record.values.end()) return "";
        const double value = record.values.at(term.name);
        differs = differs || std::abs(value) > 1.96 * error->second;
        values.push_back(twin::error_text(value, 1.96 * error->second, term.dimension()));
    }
    return differs ? fmt::format("{} is out by {}", label_of_group(group.key), fmt::join(values, ", ")) : "";
}

/// Adds what each group costs, and the plot of it. Returns what there is to say about them.
std::vector<std::string> add_costs(const twin::Errors& errors, const Judge& judge, Record& record) {
    const std::vector<ErrorGroup> groups = error_groups(judge.design());
    const std::vector<Quality> costs = costs_of(groups, errors, judge);
    Plot plot{"What each error costs", "", "Forward PCC lost", {{"", {}, Series::Marks::points}}, {0}};
    std::vector<std::string> findings;
    for (std::size_t index = 0; index < groups.size(); ++index) {
        const std::string& key = groups[index].key;
        const Quality& cost = costs[index];
        record.values["cost." + key + ".pcc"] = cost.pcc;
        record.values["cost." + key + ".efficiency"] = cost.efficiency;
        const std::string finding = described(groups[index], record);
        if (cost.pcc >= 5e-4) {
            findings.push_back(fmt::format("{} costs {:.3f} of PCC",
                                           finding.empty() ? label_of_group(key) : finding + ", which", cost.pcc));
        } else if (!finding.empty()) {
            findings.push_back(finding);
        }
        if (std::abs(cost.pcc) < 5e-4) continue;
        plot.series[0].points.push_back({static_cast<double>(plot.x_names.size()), cost.pcc});
        plot.x_names.push_back(key);
    }
    record.plot = to_svg(plot);
    return findings;
}

/// Adds what a move of each stage alone would win back, and what each remedy would.
void add_remedies(const Optics& optics, const twin::Errors& errors, const Judge& judge, Record& record) {
    auto& values = record.values;
    std::vector<twin::ErrorTerm> movable;
    for (const ErrorGroup& group : error_groups(optics.design)) {
        if (!group.is_movable) continue;
        const twin::Errors moved = best_place(group.terms, errors, judge);
        const double gain = values["gain." + group.key] = std::max(0.0, judge(moved).pcc - judge(errors).pcc);
        for (const twin::ErrorTerm& term : group.terms) {
            const double now = errors.contains(term.name) ? errors.at(term.name) : 0;
            values["move." + term.name] = gain > 0 ? moved.at(term.name) - now : 0;
        }
        if (has_stage_for(optics, group)) movable.insert(movable.end(), group.terms.begin(), group.terms.end());
    }
    const Remedies remedies = remedies_for(errors, movable, judge);
    values["remedy.stages"] = remedies.stages;
    values["remedy.bench"] = remedies.bench;
    values["remedy.device"] = remedies.device;
}

}  // namespace

void add_budget(const Context& context, const Judge& judge, const std::map<std::string, double>& captured,
                Record& record) {
    const auto score = [&](const char* name) { return captured.contains(name) ? captured.at(name) : NAN; };
    record.values["pcc_capture"] = score("pcc_capture_object");
    record.values["pcc_fitted"] = score("pcc_twin_object");
    record.values["efficiency_capture"] = score("efficiency_capture");
    record.values["efficiency_fitted"] = score("efficiency_twin");
    const twin::Errors errors = fitted_errors(context.optics, context.records);
    record.values["pcc_design"] = judge({}).pcc;
    record.values["efficiency_design"] = judge({}).efficiency;
    std::vector<std::string> findings = add_costs(errors, judge, record);
    add_remedies(context.optics, errors, judge, record);
    findings.push_back(record.summary);
    std::ranges::move(budget_verdicts(record.values), std::back_inserter(findings));
    record.summary = fmt::format("{}", fmt::join(findings, "; "));
}

Judge judge_for(const Context& context, std::function<void()> between_scores) {
    return judge_for(context, held_out_scenes(context), std::move(between_scores));
}

Judge judge_for(const Context& context, std::span<const Scene> scenes, std::function<void()> between_scores) {
    std::vector<Judge::Case> cases;
    for (const Scene& scene : scenes) {
        cases.push_back({context.optics.objects.at(scene.object),
                         light_at(context.optics, context.records, scene.lines[0].wavelength).wavelength});
    }
    return {context.optics.design, std::move(cases), context.twin, std::move(between_scores)};
}

bool is_imager(const Optics& optics) {
    return optics.tasks.empty() && optics.design.layer_count() > 0 &&
           optics.design.input.pixels == optics.design.output.pixels;
}

bool has_stage_for(const Optics& optics, const ErrorGroup& group) {
    return group.is_movable &&
           !optics.stages[group.key == "object.offset" ? slide_x
                          : group.key == "object.gap"  ? slide_z
                                                       : sensor_z]
                .empty();
}

void appraise(const Context& context, Rig& rig, Record& record) {
    std::vector<Scene> scenes = held_out_scenes(context);
    std::map<std::string, double> forward = mean_scores(context, rig, scenes);
    std::map<std::string, double> backward = forward;
    if (context.optics.can_turn) {
        scenes.front().backward = true;
        backward = mean_scores(context, rig, {scenes.front()});
    }
    rig.rest("");
    auto& values = record.values;
    const double on_sensor = values["held_out_pcc_sensor"] =
        std::min(forward["pcc_capture_twin_sensor"], backward["pcc_capture_twin_sensor"]);
    const double on_field = values["held_out_pcc"] =
        std::min(forward["pcc_capture_twin"], backward["pcc_capture_twin"]);
    if (on_field < least_held_out_pcc) {
        throw unsound(
            fmt::format("the fitted model does not explain other objects and lines: their PCC with the twin is {:.2f}",
                        on_field),
            "Run 'lightbench calibrate slide', and check that each object is the one that the bench file says");
    }
    record.summary =
        fmt::format("held-out PCC with the twin {:.3f}, and {:.3f} at sensor resolution", on_field, on_sensor);
    add_budget(context, judge_for(context, [&] { rig.check_running(); }), forward, record);
}

}  // namespace lightbench::calibration
