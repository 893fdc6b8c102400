// Reads a plan's file.
#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "daemon/plan/backlash.hpp"
#include "daemon/plan/pacer.hpp"
#include "daemon/plan/steps.hpp"
#include "daemon/store/annotations.hpp"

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

void join_experiments(Plan& plan, const yaml::Node& root) {
    std::set<std::string> served;
    for (const ExperimentKind& kind : experiment_kinds()) {
        if (plan.bench.file.root.find(kind.section)) served.insert(kind.plan_keys.begin(), kind.plan_keys.end());
    }
    for (const ExperimentKind& kind : std::views::reverse(experiment_kinds())) {
        for (const std::string& key : kind.plan_keys) {
            if (const auto node = root.find(key); asks_for(node) && !served.contains(key))
                node->fail(fmt::format("the bench file has no '{}' section", kind.section),
                           "Add one, or leave this out");
        }
    }
    for (const auto& experiment : plan.bench.experiments) {
        if (auto part = experiment->join(plan, root)) plan.parts.push_back(std::move(part));
    }
}

void read_measure(Plan& plan, const yaml::Node& root) {
    std::vector<std::string> choices;
    const auto offer = [&](const std::string& name) {
        if (std::ranges::count(choices, name) == 0) choices.push_back(name);
    };
    for (const auto& detector : plan.bench.detectors) {
        offer(detector->instrument->name());
        offer(detector->name());
    }
    for (const Parameter& parameter : plan.bench.catalog.all()) {
        if (parameter.read) offer(parameter.name);
    }
    const auto measure = root.find("measure");
    for (const yaml::Node& item : measure ? measure->one_or_more() : std::vector<yaml::Node>()) {
        const std::string& choice = choices[item.choice(choices)];
        const Parameter* parameter = plan.bench.catalog.find(choice);
        if (parameter != nullptr && parameter->role != Role::reading &&
            std::ranges::count(plan.readings, parameter) == 0)
            plan.readings.push_back(parameter);
        for (const auto& detector : plan.bench.detectors) {
            if (choice == detector->name() || choice == detector->instrument->name()) plan.measure(*detector);
        }
    }
    const auto average = root.find("average");
    if (!average) return;
    plan.average = static_cast<int>(average->integer(1, 1'000'000));
    for (const Detector* detector : plan.detectors) {
        const auto& format = detector->format;
        if (!format || format->shape.size() * (format->floats ? 4 : 2) * plan.average <= most_frame_bytes_a_point)
            continue;
        average->fail("the frames of one point would take over 4 GiB", "Average fewer, and use 'repeat'",
                      Cause::too_large);
    }
}

void read_timing(Plan& plan, const yaml::Node& root) {
    const Catalog& catalog = plan.bench.catalog;
    if (const auto node = root.find("settle"); node && node->is_map()) {
        for (const auto& [key, time] : node->entries()) plan.settle[&catalog.at(key, time)] = wait_in(time);
    } else if (node) {
        for (const Parameter& parameter : catalog.all()) plan.settle[&parameter] = wait_in(*node);
    }
    const auto node = root.find("approach");
    if (!node) return;
    for (const auto& [key, distance] : node->entries()) {
        const Parameter& axis = catalog.axis(key, distance);
        if (const double length = distance.difference(axis.dimension); length != 0) plan.approach[&axis] = length;
    }
}

/// A burst cannot stop for a wait.
void read_stable(Plan& plan, const yaml::Node& node) {
    plan.stable = read_stable_waits(plan.bench.catalog, node);
    for (const Parameter* paced : plan.pacer ? plan.pacer->paced : std::vector<const Parameter*>()) {
        if (std::ranges::none_of(plan.stable, [&](const StableWait& wait) { return wait.follows(paced); })) continue;
        if (paced->role == Role::axis)
            node.fail("a fly scan cannot wait after each step of " + paced->name,
                      "List under 'after' the changes that call for the wait, or [] for none");
        plan.pacer = nullptr;
    }
}

void read_fields(Plan& plan, const yaml::Node& node) {
    for (const auto& [name, value] : node.entries()) {
        plan.fields[name] = value.is_null() ? "" : value.text();
        value.blame([&] { store::field_event(0, "", name, plan.fields[name]); });
    }
}

void add_default_amplitudes(Plan& plan) {
    Settings first = settings_at(plan, Sweep::Coordinates(plan.sweep.entries().size()));
    const std::size_t given = first.size();
    add_amplitudes(plan.bench.catalog, first);
    std::ranges::copy(std::span(first).subspan(given), std::back_inserter(plan.fixed));
}

void read_darks(Plan& plan, const yaml::Node& root) {
    const bool can_darken = std::ranges::any_of(plan.bench.catalog.all(), [&](const Parameter& parameter) {
        return (parameter.role == Role::gate || parameter.role == Role::wavelength) && plan.names(&parameter);
    });
    const bool automatic = std::ranges::any_of(plan.fixed, [](const Assignment& setting) {
        return setting.parameter->role == Role::exposure && setting.value == Value("auto");
    });
    // Counts at different exposures compare only as rates, and a rate needs a dark level.
    if (automatic && can_darken && !plan.has_dark_calibration) plan.interleaving.dark_every = Sweep::most_points;
    const auto node = root.find("dark");
    if (!node) return;
    plan.interleaving.dark_every = node->allow_keys({"every"})["every"].integer(1, Sweep::most_points);
    if (!can_darken)
        node->fail("the plan turns on no light that a dark point could turn off",
                   "Set a source's emission or a shutter");
}

void read_references(Plan& plan, const yaml::Node& root) {
    const auto node = root.find("reference");
    if (!node) return;
    plan.interleaving.reference_every = node->allow_keys({"every", "set"})["every"].integer(1, Sweep::most_points);
    if (!node->find("set") && !plan.reference_settings.empty()) return;
    const yaml::Node changes = (*node)["set"];
    const Settings given = plan.bench.catalog.parse_settings(changes);
    for (const Assignment& assignment : given) {
        if (plan.names(assignment.parameter)) continue;
        changes.fail(assignment.parameter->name + " would have no value to return to",
                     "Set it or sweep it in the plan too");
    }
    plan.reference_settings = changes.blame([&] { return plan.bench.catalog.expanded(given); });
}

}  // namespace

bool asks_for(const std::optional<yaml::Node>& key) { return key && (key->is_map() || key->as<bool>()); }

std::shared_ptr<Plan> read_plan(const File& file, const Bench& bench, bool adaptive) {
    const yaml::Node root = yaml::Node::parse(file);
    root.allow_keys(with_those_of_experiments(
        {"name", "note", "tags", "fields", "set", "sweep", "snake", "shuffle", "measure", "average", "settle", "stable",
         "approach", "dark", "reference", "retries", "results", "timing"},
        &ExperimentKind::plan_keys));
    auto made = std::make_shared<Plan>(bench);
    Plan& plan = *made;
    plan.source = file;
    plan.is_adaptive = adaptive;
    plan.name = root.get("name", std::filesystem::path(file.path()).stem().string());
    plan.note = root.get<std::string>("note", "");
    if (const auto node = root.find("tags")) {
        for (const yaml::Node& tag : node->one_or_more()) plan.tags.push_back(tag.text());
    }
    if (const auto node = root.find("fields")) read_fields(plan, *node);
    if (const auto node = root.find("set")) plan.fixed = bench.catalog.parse_settings(*node);
    if (adaptive && root.find("sweep"))
        root["sweep"].fail("an adaptive run has no sweep", "Ask for its points from the script");
    plan.sweep = Sweep(root, bench.catalog);
    refuse_repeats(plan);
    if (const auto node = root.find("retries")) plan.retries = static_cast<int>(node->integer(0, 100));
    join_experiments(plan, root);
    read_measure(plan, root);
    read_timing(plan, root);
    root.blame([&] { add_default_amplitudes(plan); });
    read_darks(plan, root);
    read_references(plan, root);
    plan.results = root.find("results");
    plan.snaked = snaked_motor(plan);
    plan.pacer = choose_pacer(plan, root);
    if (const auto node = root.find("stable")) read_stable(plan, *node);
    return made;
}

}  // namespace lightbench::daemon
