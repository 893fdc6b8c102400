// The part of a plan that classifies.
#include <algorithm>

#include "daemon/plan/plan.hpp"

namespace lightbench::daemon {

void Plan::parse_classify(const yaml::Node& root) {
    const auto node = root.find("classify");
    if (!node || (!node->is_map() && !node->as<bool>())) return;
    if (compare) node->fail("a plan either compares or classifies", "Remove 'compare': classifying runs the twin too");
    classify = Classifying{node->blame([&] { return readout_of(bench); })};
    if (!node->is_map()) return;
    node->allow_keys({"twin", "calibrated"});
    classify->with_twin = node->get("twin", true);
    classify->calibrated = node->get("calibrated", true);
}

calibration::Sample Plan::sample_of(const Step& step) const {
    const Classifying& how = classify.value();
    const auto is_picture = [](const Assignment& setting) { return std::holds_alternative<Picture>(setting.value); };
    if (std::ranges::count_if(step.settings, is_picture) != 1) {
        throw Error(Cause::bad_input, "classifying needs a picture on one projector",
                    "Sweep its 'pattern' over a data set, or set it");
    }
    const auto& picture = std::get<Picture>(std::ranges::find_if(step.settings, is_picture)->value);
    calibration::Sample sample{.input = Image(picture.pattern->shape()),
                               .label = picture.label,

                               .with_twin = how.with_twin};
    how.readout->light(step.settings, sample);
    std::ranges::copy(picture.pattern->values(), sample.input.data());
    if (const Parameter* task = bench.catalog.find("task")) sample.task = task_chosen(step.settings, *task);
    return sample;
}

}  // namespace lightbench::daemon
