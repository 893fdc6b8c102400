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

std::vector<Scene> held_out_scenes(const Brief& brief) {
    std::vector<std::string> objects;
    for (const auto& [name, image] : brief.optics.objects) {
        if (name != brief.optics.calibration_object && pcc(image.values(), image.values())) objects.push_back(name);
    }
    if (objects.empty())
        throw unsound("the fit cannot be tested without a second object", "Add one to 'selectors.object'");
    std::vector<Length> lines = rising_lines(brief);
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
std::map<std::string, double> mean_scores(const Brief& brief, Rig& rig, const std::vector<Scene>& scenes) {
    const Comparer comparer(brief.optics, brief.records, brief.twin);
    const auto frames_of = [&](const Scene& scene) {
        return rig.measure({.scene = scene, .trim = trim_for(brief.optics, brief.records, scene)});
    };
    std::map<std::string, double> means;
    for (const Scene& scene : scenes) {
        Scene bare = scene;
        bare.device_in = false;
        const Signals reference =
            brief.optics.can_take_out && !scene.backward ? comparer.signals(bare, frames_of(bare), {}) : Signals();
        for (const auto& [name, score] : comparer.compare(scene, frames_of(scene), {}, reference).scores)
            means[name] += score / static_cast<double>(scenes.size());
    }
    return means;
}

/// "layer 2's offset is out by +2.1, -0.4 um".
std::string described(const ErrorGroup& group, const Record& record) {
    const bool is_share = group.terms.front().dimension() == Dimension::fraction;
    std::vector<double> values;
    values.reserve(group.terms.size());
    for (const twin::ErrorTerm& term : group.terms)
        values.push_back(record.values.at(term.name) * (is_share ? 1e2 : 1e6));
    return fmt::format("{} is out by {:+.1f} {}", label_of_group(group.key), fmt::join(values, ", "),
                       is_share ? "%" : "um");
}

void add_budget(const Brief& brief, Rig& rig, Record& record) {
    auto& values = record.values;
    const twin::Errors errors = fitted_errors(brief.optics, brief.records);
    const Judge judge = judge_for(brief);
    const Quality as_drawn = judge({});
    const Quality as_fitted = judge(errors);
    values["pcc_design"] = as_drawn.pcc;
    values["efficiency_design"] = as_drawn.efficiency;
    Plot plot{"What each error costs", "", "Forward PCC lost", {{"", {}, Series::Marks::points}}, {0}};
    std::vector<std::string> findings;
    std::pair<double, std::string> best_move;
    for (const ErrorGroup& group : error_groups(brief.optics.design)) {
        rig.check_running();
        const Quality cost = cost_of(group, errors, judge, as_drawn, as_fitted);
        values["cost." + group.key + ".pcc"] = cost.pcc;
        values["cost." + group.key + ".efficiency"] = cost.efficiency;
        findings.push_back(described(group, record) +
                           (cost.pcc >= 5e-4 ? fmt::format(", which costs {:.3f} of PCC", cost.pcc) : ""));
        plot.series[0].points.push_back({static_cast<double>(plot.x_names.size()), cost.pcc});
        plot.x_names.push_back(group.key.ends_with(".gap") ? group.key.substr(0, group.key.find('.')) + " z"
                                                           : group.key.substr(0, group.key.find('.')));
        if (!group.is_movable) continue;
        const twin::Errors moved = best_place(group.terms, errors, judge);
        const double gain = values["gain." + group.key] = std::max(0.0, judge(moved).pcc - as_fitted.pcc);
        for (const twin::ErrorTerm& term : group.terms)
            values["move." + term.name] = gain > 0 ? moved.at(term.name) - errors.at(term.name) : 0;
        best_move = std::max(best_move, {gain, label_of_group(group.key)});
    }
    record.plot = to_svg(plot);
    record.summary = fmt::format("{}; {}", fmt::join(findings, "; "), record.summary);
    if (best_move.first >= 0.002)
        record.summary += fmt::format("; correcting the {} would win back {:.3f}", best_move.second, best_move.first);
}

}  // namespace

Judge judge_for(const Brief& brief) {
    std::vector<Judge::Case> cases;
    for (const Scene& scene : held_out_scenes(brief)) {
        cases.push_back({brief.optics.objects.at(scene.object),
                         light_at(brief.optics, brief.records, scene.lines[0].wavelength).wavelength});
    }
    return {brief.optics.design, std::move(cases), brief.twin};
}

bool has_stage_for(const Optics& optics, const ErrorGroup& group) {
    return group.is_movable &&
           !optics.stages[group.key == "object.offset" ? slide_x
                          : group.key == "object.gap"  ? slide_z
                                                       : sensor_z]
                .empty();
}

void appraise(const Brief& brief, Rig& rig, Record& record) {
    std::vector<Scene> scenes = held_out_scenes(brief);
    std::map<std::string, double> forward = mean_scores(brief, rig, scenes);
    std::map<std::string, double> backward = forward;
    if (brief.optics.can_turn) {
        scenes.front().backward = true;
        backward = mean_scores(brief, rig, {scenes.front()});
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
    const auto score = [&](const char* name) { return forward.contains(name) ? forward.at(name) : NAN; };
    values["pcc_capture"] = score("pcc_capture_object");
    values["pcc_fitted"] = score("pcc_twin_object");
    values["efficiency_capture"] = score("efficiency_capture");
    values["efficiency_fitted"] = score("efficiency_twin");
    add_budget(brief, rig, record);
}

}  // namespace lightbench::calibration
