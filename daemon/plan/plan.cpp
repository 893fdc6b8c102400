#include "daemon/plan/plan.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace lightbench::daemon {
namespace {

using Role = Parameter::Role;

constexpr std::size_t most_frame_bytes_a_point = std::size_t{4} << 30;

Duration wait_in(const yaml::Node& node) {
    const auto time = node.as<Duration>();
    if (time < 0_s) node.fail("this time is negative", "Give a time of zero or more");
    return time;
}

void refuse_repeats(const Plan& plan) {
    std::set<const Parameter*> seen;
    for (const Assignment& assignment : plan.fixed) seen.insert(assignment.parameter);
    for (const Sweep::Entry& entry : plan.sweep.entries()) {
        for (const Series& series : entry.series) {
            if (seen.insert(&series.parameter()).second) continue;
            throw Error(Cause::bad_input, series.parameter().name + " is set in two places", "Keep one of them",
                        entry.place);
        }
    }
}

}  // namespace

Plan::Plan(const Bench& on_bench) : bench(on_bench) {
    if (!bench.path || bench.path->stage_approach == Length()) return;
    for (const Parameter* stage : bench.path->stages) {
        if (stage != nullptr) approach[stage] = bench.path->stage_approach.si();
    }
    for (const Parameter* stage : bench.path->wafer_stages) approach[stage] = bench.path->stage_approach.si();
}

Plan::Plan(const File& file, const Bench& on_bench, bool adaptive) : Plan(on_bench) {
    source = file;
    const yaml::Node root = yaml::Node::parse(file);
    root.allow_keys({"name", "note", "tags", "set", "sweep", "snake", "shuffle", "measure", "average", "settle",
                     "approach", "dark", "drift", "reference", "compare", "classify", "equal_power", "retries"});
    name = root.get("name", std::filesystem::path(file.path()).stem().string());
    note = root.get<std::string>("note", "");
    if (const auto node = root.find("tags")) {
        for (const yaml::Node& tag : node->one_or_more()) tags.push_back(tag.text());
    }
    if (const auto node = root.find("set")) fixed = bench.catalog.parse_settings(*node);
    if (adaptive && root.find("sweep"))
        root["sweep"].fail("an adaptive run has no sweep", "Ask for its points from the script");
    sweep = Sweep(root, bench.catalog);
    refuse_repeats(*this);
    compare = root.get("compare", false);
    equal_power = root.get("equal_power", false);
    if (equal_power && (!bench.path || bench.path->amplitude == nullptr || names(bench.path->amplitude))) {
        root["equal_power"].fail("equal power sets the amplitudes of the filter in the bench's 'optics'",
                                 "Name such a filter there, and leave its amplitude out of the plan");
    }
    if (const auto node = root.find("retries")) retries = static_cast<int>(node->integer(0, 100));
    parse_classify(root);
    parse_measure(root);
    parse_timing(root);
    add_defaults(root);
    parse_interleaving(root);
}

void Plan::parse_measure(const yaml::Node& root) {
    std::vector<std::string> choices;
    for (const auto& instrument : bench.instruments()) {
        if (instrument->parts().camera != nullptr || instrument->parts().meter != nullptr)
            choices.push_back(instrument->name());
    }
    for (const Parameter& parameter : bench.catalog.all()) {
        if (parameter.read) choices.push_back(parameter.name);
    }
    const auto add = [](auto& list, auto* item) {
        if (std::ranges::count(list, item) == 0) list.push_back(item);
    };
    if (compare) add(detectors, root["compare"].blame([&] { return bench.optical_path().camera; }));
    if (classify) add(detectors, &classify->readout->detector());
    if (const auto node = root.find("measure")) {
        for (const yaml::Node& item : node->one_or_more()) {
            const std::string& choice = choices[item.choice(choices)];
            const Parameter* parameter = bench.catalog.find(choice);
            if (parameter == nullptr || parameter->role == Role::reading) {
                add(detectors, parameter == nullptr ? &bench.instrument(choice) : parameter->instrument);
            } else {
                add(readings, parameter);
            }
        }
    }
    const auto node = root.find("average");
    if (!node) return;
    average = static_cast<int>(node->integer(1, 1'000'000));
    for (const Instrument* detector : detectors) {
        const drivers::Camera* camera = detector->parts().camera;
        if (camera == nullptr || camera->format().shape.size() * 2 * average <= most_frame_bytes_a_point) continue;
        node->fail("the frames of one point would take over 4 GiB", "Average fewer, and use 'repeat'",
                   Cause::too_large);
    }
}

void Plan::parse_timing(const yaml::Node& root) {
    if (const auto node = root.find("settle"); node && node->is_map()) {
        for (const auto& [key, time] : node->entries()) settle[&bench.catalog.at(key, time)] = wait_in(time);
    } else if (node) {
        for (const Parameter& parameter : bench.catalog.all()) settle[&parameter] = wait_in(*node);
    }
    const auto node = root.find("approach");
    if (!node) return;
    for (const auto& [key, distance] : node->entries()) {
        const Parameter& axis = bench.catalog.axis(key, distance);
        if (const double length = distance.difference(axis.dimension); length != 0) approach[&axis] = length;
    }
}

void Plan::add_defaults(const yaml::Node& root) {
    const auto by_default = [&](const Parameter* parameter, Value value) {
        if (parameter != nullptr && !names(parameter)) fixed.push_back({parameter, std::move(value)});
    };
    Settings first = settings_at(Sweep::Coordinates(sweep.entries().size()));
    const std::size_t given = first.size();
    root.blame([&] { add_amplitudes(first); });
    std::ranges::copy(std::span(first).subspan(given), std::back_inserter(fixed));
    if (classify) by_default(bench.catalog.find(&classify->readout->detector(), Role::exposure), "auto");
    if (!compare) return;
    const OpticalPath& path = bench.optical_path();

    // Efficiency needs a reference. A plan that names `device` takes its own, and nobody is called for each point.
    if (path.device != nullptr && !names(path.device) && path.device->option("out").instruction.empty()) {
        interleaving.reference_every = 1;
    }
    by_default(path.device, "in");
    by_default(path.direction, "forward");
    by_default(bench.catalog.find(path.camera, Role::exposure), "auto");
    if (path.device != nullptr) reference_settings = bench.catalog.expanded({{path.device, "out"}});
}

void Plan::parse_interleaving(const yaml::Node& root) {
    const bool can_darken = std::ranges::any_of(bench.catalog.all(), [&](const Parameter& parameter) {
        return (parameter.role == Role::gate || parameter.role == Role::wavelength) && names(&parameter);
    });
    const bool automatic = std::ranges::any_of(fixed, [](const Assignment& setting) {
        return setting.parameter->role == Role::exposure && setting.value == Value("auto");
    });
    // Counts at different exposures compare only as rates, and a rate needs a dark level.
    if (automatic && can_darken && !compare && !(classify && classify->calibrated))
        interleaving.dark_every = Sweep::most_points;
    if (const auto node = root.find("dark")) {
        interleaving.dark_every = node->allow_keys({"every"})["every"].integer(1, Sweep::most_points);
        if (!can_darken) {
            node->fail("the plan turns on no light that a dark point could turn off",
                       "Set a source's emission or a shutter");
        }
    }
    if (const auto node = root.find("drift")) {
        interleaving.drift_every = node->allow_keys({"every", "limit"})["every"].integer(1, Sweep::most_points);
        if (const auto limit = node->find("limit")) most_drift = abs(limit->as<Length>());
        if (!compare) node->fail("drift is measured against the twin", "Add 'compare: true'");
    }
    const auto node = root.find("reference");
    if (!node) return;
    interleaving.reference_every = node->allow_keys({"every", "set"})["every"].integer(1, Sweep::most_points);
    if (!node->find("set") && !reference_settings.empty()) return;
    const yaml::Node changes = (*node)["set"];
    const Settings given = bench.catalog.parse_settings(changes);
    for (const Assignment& assignment : given) {
        if (names(assignment.parameter)) continue;
        changes.fail(assignment.parameter->name + " would have no value to return to",
                     "Set it or sweep it in the plan too");
    }
    reference_settings = changes.blame([&] { return bench.catalog.expanded(given); });
}

bool Plan::names(const Parameter* parameter) const {
    return find_value(fixed, parameter) != nullptr ||
           std::ranges::any_of(sweep.entries(), [&](const Sweep::Entry& entry) {
               return std::ranges::any_of(entry.series,
                                          [&](const Series& series) { return &series.parameter() == parameter; });
           });
}

}  // namespace lightbench::daemon
