#include "daemon/exchange/own_results.hpp"

#include <fmt/format.h>

#include <set>

#include "daemon/analysis/results.hpp"

namespace lightbench::daemon::exchange {
namespace {

using store::Role;

/// Among a run's files, 0 is the plan, and the rest are what each reprocessing added.
std::string kept_name(std::size_t number) { return fmt::format("results/{}.yaml", number); }

/// Adds the parameters in which the point differs from the next.
void add_differences(store::Reader& reader, store::RunId run, std::int64_t point, std::set<std::string>& names) {
    const store::Table pair = reader.points(run, point, point + 2);
    for (std::size_t index = 0; index < pair.columns.size(); ++index) {
        if (pair.columns[index].role == Role::asked && pair.cells[index].front() != pair.cells[index].back())
            names.insert(pair.columns[index].name);
    }
}

RunLayout layout_of(store::Reader& reader, const DerivedRun& derived, const std::optional<yaml::Node>& plan) {
    RunLayout layout{.columns = reader.columns(derived.run.id), .cameras = derived.cameras, .axes = derived.run.axes};
    std::erase_if(layout.columns, [](const auto& column) { return column.derived || column.role == Role::about; });
    for (const auto& analysis : derived.analyses) layout.add(*analysis);
    const store::Table first = reader.points(derived.run.id, 0, 1);
    for (std::size_t index = 0; index < first.columns.size() && !first.points.empty(); ++index) {
        if (layout.find(first.columns[index].name) != nullptr &&
            std::holds_alternative<std::string>(first.cells[index][0]))
            layout.texts.insert(first.columns[index].name);
    }

    // The plan names what a reference sets. What its selectors set in turn shows in the points.
    const auto reference = plan ? plan->find("reference") : std::nullopt;
    std::set<std::string> changed;
    if (const auto settings = reference ? reference->find("set") : std::nullopt) {
        for (const auto& entry : settings->entries()) changed.insert(entry.first);
    }
    for (const auto& [point, cell] : reader.cells(derived.run.id, "kind", Role::about)) {
        const PointKind kind = kind_named(std::get<std::string>(cell));
        layout.has_darks = layout.has_darks || kind == PointKind::dark;
        if (kind != PointKind::reference) continue;
        if (reference && !layout.has_references) add_differences(reader, derived.run.id, point, changed);
        layout.has_references = true;
    }
    layout.set_by_references.assign(changed.begin(), changed.end());
    return layout;
}

/// The map may stand alone, or under its key as in a plan.
yaml::Node results_in(const File& file) {
    const yaml::Node root = yaml::Node::parse(file);
    const auto inner = root.find("results");
    return inner && inner->is_map() ? *inner : root;
}

}  // namespace

bool add_own_results(store::Reader& reader, DerivedRun& derived, const std::optional<File>& more) {
    const store::Run& run = derived.run;
    if (run.kind == "plan" || run.kind == "adaptive") derived.files[kept_name(0)] = reader.plan_text(run);
    std::optional<yaml::Node> plan;
    std::vector<yaml::Node> maps;
    if (const auto kept = derived.files.find(kept_name(0)); kept != derived.files.end()) {
        plan = yaml::Node::parse(File::from_bytes(run.plan_path, kept->second));
        if (const auto results = plan->find("results")) maps.push_back(*results);
    }
    std::size_t number = 1;
    for (; derived.files.contains(kept_name(number)); ++number)
        maps.push_back(results_in(File::from_bytes(kept_name(number), derived.files.at(kept_name(number)))));
    if (more) {
        maps.push_back(results_in(*more));
        derived.files[kept_name(number)] = more->bytes();
    }
    if (maps.empty()) return false;
    RunLayout layout = layout_of(reader, derived, plan);
    std::ranges::move(read_revised_results(maps, layout), std::back_inserter(derived.analyses));
    return true;
}

}  // namespace lightbench::daemon::exchange
