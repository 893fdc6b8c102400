#include "daemon/bench/result_names.hpp"

#include <algorithm>
#include <set>

namespace lightbench::daemon {
namespace {

using Role = Parameter::Role;

const std::set<std::string> words_of_sweeps{"operator", "points", "repeat", "shuffle", "snake"};
const std::set<std::string> about_a_point{"fault", "kind", "point", "retries", "step", "time"};
const std::set<std::string> scores{"classes", "clipped", "drift",  "energy_agreement", "isolation",
                                   "label",   "loss",    "margin", "predicted",        "signal"};
const std::vector<std::string> families_of_scores{"drift_", "efficiency_", "leak_",  "nmse_",
                                                  "pcc_",   "psnr_",       "shift_", "twin_"};
const std::vector<std::string> results_of_a_camera{"clipped", "column", "frame", "mean", "peak", "rate", "row"};

bool is_score(const std::string& name) {
    return scores.contains(name) ||
           std::ranges::any_of(families_of_scores, [&](const std::string& start) { return name.starts_with(start); });
}

}  // namespace

void refuse_clashing_names(const yaml::Node& bench, const Catalog& catalog) {
    const bool has_scores = bench.find("optics") || bench.find("chip");
    std::set<std::string> taken = about_a_point;
    const auto claim = [&](const std::string& name, const yaml::Node& owner) {
        const bool hides_a_score = has_scores && name.find('.') == std::string::npos && is_score(name);
        if (taken.insert(name).second && !hides_a_score) return;
        owner.fail("the name '" + name + "' already stands for another of a run's values", "Choose another name");
    };
    for (const Parameter& parameter : catalog.all()) {
        const Instrument* device = parameter.instrument;
        if (device != nullptr) claim(parameter.name, device->options());
        if (device != nullptr && parameter.role == Role::reading) claim(parameter.name + "_error", device->options());
        if (device != nullptr && parameter.role == Role::exposure) {
            claim(device->name(), device->options());
            for (const std::string& result : results_of_a_camera)
                claim(device->name() + "." + result, device->options());
        }
        if (parameter.role != Role::selector) continue;
        const yaml::Node entry = bench["selectors"][parameter.name];
        if (words_of_sweeps.contains(parameter.name))
            entry.fail("plans use the word '" + parameter.name + "'", "Choose another name");
        claim(parameter.name, entry);
    }
}

}  // namespace lightbench::daemon
