#include "calibration/budget.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "calibration/procedures/procedures.hpp"
#include "common/error.hpp"
#include "common/metrics.hpp"
#include "common/parabola.hpp"
#include "sim/twin/optics/solver.hpp"
#include "sim/twin/parallel.hpp"

namespace lightbench::calibration {

namespace {

using Kind = twin::Parameter::Kind;

std::string group_key(const twin::Parameter& parameter) {
    if (parameter.kind == Kind::etch) return "etch";
    if (parameter.kind == Kind::object_gap) return "object.gap";
    if (parameter.kind == Kind::sensor_gap) return "sensor.gap";
    std::string name = parameter.name();
    if (!name.ends_with(".x") && !name.ends_with(".y")) return name;
    name.resize(name.size() - 2);
    return twin::about(parameter.kind).range.ends_with("offset") ? name + ".offset" : name;
}

}  // namespace

Judge::Judge(const twin::Design& design, std::vector<Case> cases, const twin::Twin& twin,
             std::function<void()> between_scores)
    : design_(design), cases_(std::move(cases)), twin_(twin), between_scores_(std::move(between_scores)) {}

Quality Judge::operator()(const twin::Errors& errors) const { return score(errors, {}); }

double Judge::roughly(const twin::Errors& errors) const {
    Length finest = design_.input.pitch;
    for (int index = 0; index < design_.layer_count(); ++index) finest = std::min(finest, design_.layer(index).pitch);
    return score(errors, finest).pcc;
}

Quality Judge::score(const twin::Errors& errors, Length sampling) const {
    twin::Errors present = errors;
    std::erase_if(present, [](const auto& error) { return error.second == 0; });
    if (const auto found = scored_.find({present, sampling}); found != scored_.end()) return found->second;
    if (between_scores_) between_scores_();
    const twin::Design system = twin::with_errors(design_, errors, twin::Mounting::forward);
    // Moving a part hardly changes how the light meets the reliefs, so all such systems share one pass through them.
    twin::Design basis = design_;
    for (const twin::ErrorTerm& term : twin::error_terms(design_, twin::Mounting::forward)) {
        if ((term.kind == Kind::etch || term.kind == Kind::rounding) && present.contains(term.name))
            term.parameter().apply(basis, present.at(term.name));
    }
    // As on a bench, the efficiency counts from the same beam and sensor with the device out.
    const twin::Design bare = twin::without_device(system);
    std::vector<Quality> each(cases_.size());
    twin::parallel_jobs(static_cast<int>(cases_.size()), [&](int index) {
        const auto& [object, wavelength] = cases_[index];
        const twin::Light light{.wavelength = wavelength, .sampling = sampling};
        const Field amplitude = twin::amplitude_of(design_.input, object);
        const Image image = twin_.solver().solve(system, {&amplitude, 1}, light, basis).front().image;
        if (image.shape() == object.shape()) each[index].pcc = pcc(image.values(), object.values()).value_or(0);
        if (sampling == Length())
            each[index].efficiency = sum_of(image.values()) / sum_of(twin_.simulate(bare, object, light).values());
    });
    Quality mean;
    for (const Quality& quality : each) {
        mean.pcc += quality.pcc / static_cast<double>(each.size());
        mean.efficiency += quality.efficiency / static_cast<double>(each.size());
    }
    return scored_[{present, sampling}] = mean;
}

twin::Parameter member_of_group(const std::string& key) {
    const std::size_t digits = key.find_first_of("123456789");
    const int index = digits == std::string::npos ? 0 : std::stoi(key.substr(digits)) - 1;
    for (const twin::ErrorKind& kind : twin::error_kinds()) {
        if (group_key({kind.kind, index}) == key) return {kind.kind, index};
    }
    throw Error(Cause::bad_input, "the error budget names '" + key + "', which this version does not know",
                "Run 'lightbench calibrate twin'");
}

std::string label_of_group(const std::string& key) { return member_of_group(key).label(); }

std::vector<ErrorGroup> error_groups(const twin::Design& design) {
    std::vector<ErrorGroup> groups;
    for (twin::ErrorTerm& term : twin::error_terms(design, twin::Mounting::forward)) {
        if (term.is_sensor_place()) continue;
        const std::string key = group_key(term.parameter());
        const bool is_movable = key == "object.offset" || key.ends_with(".gap");
        if (std::ranges::count(groups, key, &ErrorGroup::key) == 0) groups.push_back({key, {}, is_movable});
        std::ranges::find(groups, key, &ErrorGroup::key)->terms.push_back(std::move(term));
    }
    return groups;
}

std::vector<Quality> costs_of(const std::vector<ErrorGroup>& groups, const twin::Errors& errors, const Judge& judge) {
    std::vector<Quality> costs(groups.size());
    for (const bool reversed : {false, true}) {
        twin::Errors so_far;
        for (std::size_t count = 0; count < groups.size(); ++count) {
            const std::size_t index = reversed ? groups.size() - 1 - count : count;
            const Quality before = judge(so_far);
            for (const twin::ErrorTerm& term : groups[index].terms) {
                if (const auto error = errors.find(term.name); error != errors.end()) so_far.insert(*error);
            }
            const Quality after = judge(so_far);
            costs[index].pcc += (before.pcc - after.pcc) / 2;
            costs[index].efficiency += (before.efficiency - after.efficiency) / 2;
        }
    }
    return costs;
}

twin::Errors best_place(const std::vector<twin::ErrorTerm>& terms, twin::Errors errors, const Judge& judge) {
    constexpr int most_steps = 8;
    // From the design's own place, a walk uphill and a parabola along each axis find the top.
    for (const twin::ErrorTerm& term : terms) errors[term.name] = 0;
    for (const twin::ErrorTerm& term : terms) {
        const bool axial = term.kind == Kind::object_gap || term.kind == Kind::sensor_gap;
        const double step =
            axial ? judge.design().gap(term.index).length.si() / 30 : judge.design().input.pitch.si() / 4;
        const auto at = [&](double steps) {
            errors[term.name] = steps * step;
            return judge.roughly(errors);
        };
        const double top = climb_to_top(at, most_steps);
        // A gain too small to measure is not worth leaving the design's place for.
        const bool is_better = at(top) > at(0) + 5e-4;
        errors[term.name] = is_better ? top * step : 0;
    }
    return errors;
}

Remedies remedies_for(const twin::Errors& errors, const std::vector<twin::ErrorTerm>& movable, const Judge& judge) {
    twin::Errors of_device;
    for (const twin::ErrorTerm& term : twin::error_terms(judge.design(), twin::Mounting::forward)) {
        if (term.is_of_device() && errors.contains(term.name)) of_device[term.name] = errors.at(term.name);
    }
    const double now = judge(errors).pcc;
    const double aligned = std::max(now, judge(best_place(movable, errors, judge)).pcc);
    const double mended = std::max(aligned, judge(best_place(movable, of_device, judge)).pcc);
    return {aligned - now, mended - aligned, std::max(0.0, judge({}).pcc - mended)};
}

std::vector<std::pair<std::string, Quality>> costs_in(const std::map<std::string, double>& values) {
    constexpr std::string_view prefix = "cost.";
    std::vector<std::pair<std::string, Quality>> costs;
    for (const auto& [name, value] : values) {
        if (!name.starts_with(prefix) || !name.ends_with(".pcc")) continue;
        const std::string stem = name.substr(0, name.rfind('.'));
        costs.emplace_back(stem.substr(prefix.size()), Quality{value, values.at(stem + ".efficiency")});
    }
    std::ranges::sort(costs, std::greater(), [](const auto& cost) { return cost.second.pcc; });
    return costs;
}

std::vector<std::string> budget_verdicts(const std::map<std::string, double>& values) {
    constexpr double least_loss = 0.01;
    constexpr double least_gain = 0.002;
    const auto value = [&](const char* name) { return values.contains(name) ? values.at(name) : NAN; };
    std::vector<std::string> verdicts;
    if (const double loss = value("pcc_design") - value("pcc_capture"); loss >= least_loss) {
        double unexplained = loss;
        for (const auto& [key, cost] : costs_in(values)) unexplained -= cost.pcc;
        verdicts.push_back(fmt::format(
            "the forward PCC is {:.3f} where the design gives {:.3f}, and the budget explains {:.0f} % of that loss",
            value("pcc_capture"), value("pcc_design"), std::max(0.0, 100 * (1 - std::abs(unexplained) / loss))));
    }
    for (const auto& [name, remedy] : {std::pair("remedy.stages", "moving the stages"),
                                       {"remedy.bench", "mending the rest of the bench"},
                                       {"remedy.device", "only a new wafer"}}) {
        if (value(name) >= least_gain) verdicts.push_back(fmt::format("{} would win back {:.3f}", remedy, value(name)));
    }
    return verdicts;
}

}  // namespace lightbench::calibration
