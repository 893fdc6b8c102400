#include "calibration/budget.hpp"

#include <algorithm>

#include "common/metrics.hpp"
#include "sim/twin/parallel.hpp"

namespace lightbench::calibration {

Judge::Judge(const twin::Design& design, std::vector<Case> cases, const twin::Twin& twin)
    : design_(design), cases_(std::move(cases)), twin_(twin) {
    for (const auto& [object, wavelength] : cases_)
        bare_.push_back(sum_of(twin.simulate(twin::without_device(design), object, {wavelength}).values()));
}

Quality Judge::operator()(const twin::Errors& errors) const {
    const twin::Design system = twin::with_errors(design_, errors, twin::Mounting::forward);
    std::vector<Quality> each(cases_.size());
    twin::parallel_jobs(static_cast<int>(cases_.size()), [&](int index) {
        const auto& [object, wavelength] = cases_[index];
        const Image image = twin_.simulate(system, object, {wavelength});
        each[index] = {image.shape() == object.shape() ? pcc(image.values(), object.values()).value_or(0) : 0,
                       sum_of(image.values()) / bare_[index]};
    });
    Quality mean;
    for (const Quality& quality : each) {
        mean.pcc += quality.pcc / static_cast<double>(each.size());
        mean.efficiency += quality.efficiency / static_cast<double>(each.size());
    }
    return mean;
}

std::string label_of_group(const std::string& key) {
    static const std::map<std::string, std::string> labels{{"etch", "etch depth"},
                                                           {"object.offset", "object's offset"},
                                                           {"object.gap", "object's distance"},
                                                           {"sensor.gap", "sensor's distance"}};
    if (labels.contains(key)) return labels.at(key);
    return key.starts_with("gap") ? "gap " + key.substr(3) : "layer " + key.substr(5, key.find('.') - 5) + "'s offset";
}

std::vector<ErrorGroup> error_groups(const twin::Design& design) {
    using enum twin::ErrorTerm::Kind;
    std::vector<ErrorGroup> groups;
    for (twin::ErrorTerm& term : twin::error_terms(design, twin::Mounting::forward)) {
        if (term.kind >= sensor_x) continue;
        std::string key =
            term.kind == etch ? "etch" : term.name.substr(term.is_of_device() ? 0 : term.name.find('.') + 1);
        if (key.ends_with(".x") || key.ends_with(".y")) key.replace(key.size() - 1, 1, "offset");
        if (std::ranges::count(groups, key, &ErrorGroup::key) == 0) groups.push_back({key, {}, !term.is_of_device()});
        std::ranges::find(groups, key, &ErrorGroup::key)->terms.push_back(std::move(term));
    }
    return groups;
}

Quality cost_of(const ErrorGroup& group, const twin::Errors& errors, const Judge& judge, Quality as_drawn,
                Quality as_fitted) {
    twin::Errors alone;
    twin::Errors others = errors;
    for (const twin::ErrorTerm& term : group.terms) alone.insert(others.extract(term.name));
    const Quality with_only = judge(alone);
    const Quality without = judge(others);
    return {(as_drawn.pcc - with_only.pcc + without.pcc - as_fitted.pcc) / 2,
            (as_drawn.efficiency - with_only.efficiency + without.efficiency - as_fitted.efficiency) / 2};
}

twin::Errors best_place(const std::vector<twin::ErrorTerm>& terms, twin::Errors errors, const Judge& judge) {
    using enum twin::ErrorTerm::Kind;
    // From the design's own place, which is near the top, a parabola along each axis finds it.
    for (const twin::ErrorTerm& term : terms) errors[term.name] = 0;
    double here = judge(errors).pcc;
    for (const twin::ErrorTerm& term : terms) {
        const bool axial = term.kind == object_gap || term.kind == sensor_gap;
        const double step =
            axial ? judge.design().gap(term.index).length.si() / 30 : judge.design().input.pitch.si() / 4;
        const auto at = [&](double steps) {
            errors[term.name] = steps * step;
            return judge(errors).pcc;
        };
        const double below = at(-1);
        const double above = at(1);
        const double bend = 2 * here - below - above;
        const double top = std::clamp((above - below) / (2 * std::max(bend, 1e-9)), -2.0, 2.0);
        // A gain too small to measure is not worth leaving the design's place for.
        const double promised = top * (above - below) / 2 - top * top * bend / 2;
        const double there = promised > 5e-4 ? at(top) : here;
        if (there <= here) errors[term.name] = 0;
        here = std::max(here, there);
    }
    return errors;
}

}  // namespace lightbench::calibration
