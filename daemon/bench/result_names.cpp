#include "daemon/bench/result_names.hpp"

#include <algorithm>
#include <set>

namespace lightbench::daemon {
namespace {

const std::set<std::string> words_of_sweeps{"operator", "points", "repeat", "shuffle", "snake"};
const std::set<std::string> about_a_point{"burst_start", "fault", "kind", "point", "retries", "step", "time"};
const std::vector<std::string> results_of_a_camera{"clipped", "column", "frame", "mean", "peak", "rate", "row"};

}  // namespace

void refuse_clashing_names(const Bench& bench) {
    std::set<std::string> taken = about_a_point;
    const auto claim = [&](const std::string& name, const yaml::Node& owner) {
        const auto reserves_it = [&](const auto& experiment) { return experiment->reserves(name); };
        if (taken.insert(name).second && std::ranges::none_of(bench.experiments, reserves_it)) return;
        owner.fail("the name '" + name + "' already stands for another of a run's values", "Choose another name");
    };
    for (const auto& detector : bench.detectors) {
        const yaml::Node& entry = detector->instrument->options();
        // A meter's reading is a parameter too, and is claimed as one.
        const Parameter* namesake = bench.catalog.find(detector->name());
        if (namesake == nullptr || namesake->role != Parameter::Role::reading) claim(detector->name(), entry);
        if (detector->column) claim(detector->error_column().name, entry);
        if (!detector->format) continue;
        for (const std::string& result : results_of_a_camera) claim(detector->name() + "." + result, entry);
    }
    for (const auto& instrument : bench.instruments()) {
        if (const drivers::ArrayDetector* array = instrument->parts().array)
            claim(instrument->name() + "." + array->array_format().axis.name, instrument->options());
    }
    for (const Parameter& parameter : bench.catalog.all()) {
        if (parameter.instrument != nullptr) claim(parameter.name, parameter.instrument->options());
        if (parameter.role != Parameter::Role::selector) continue;
        const yaml::Node entry = bench.file.root["selectors"][parameter.name];
        if (words_of_sweeps.contains(parameter.name))
            entry.fail("plans use the word '" + parameter.name + "'", "Choose another name");
        claim(parameter.name, entry);
    }
}

}  // namespace lightbench::daemon
