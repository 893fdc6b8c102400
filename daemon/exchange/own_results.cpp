#include "daemon/exchange/own_results.hpp"

#include <fmt/format.h>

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

/// What a run's plan and its reprocessings say of results.
struct Declarations {
    Declarations(store::Reader& reader, const store::Run& run) {
        const bool is_original = run.kind == "plan" || run.kind == "adaptive";
        plan_text = is_original ? reader.plan_text(run) : reader.kept_file(run.id, kept_name(0));
        if (!plan_text.empty()) {
            plan = yaml::Node::parse(File::from_bytes(run.plan_path, plan_text));
            if (const auto results = plan->find("results")) maps.push_back(*results);
        }
        for (std::string text; !(text = reader.kept_file(run.id, kept_name(next_number))).empty(); ++next_number)
            maps.push_back(results_in(File::from_bytes(kept_name(next_number), text)));
    }

    std::string plan_text;
    std::optional<yaml::Node> plan;
    std::vector<yaml::Node> maps;
    std::size_t next_number = 1;
};

}  // namespace

bool add_own_results(store::Reader& reader, DerivedRun& derived, const std::optional<File>& more) {
    Declarations declared(reader, derived.run);
    if (declared.plan) derived.files[kept_name(0)] = declared.plan_text;
    if (more) {
        declared.maps.push_back(results_in(*more));
        derived.files[kept_name(declared.next_number)] = more->bytes();
    }
    if (declared.maps.empty()) return false;
    RunLayout layout = layout_of(reader, derived, declared.plan);
    std::ranges::move(read_revised_results(declared.maps, layout), std::back_inserter(derived.analyses));
    return true;
}

std::set<std::string> own_result_names(store::Reader& reader, const store::Run& run) {
    std::set<std::string> names;
    for (const yaml::Node& map : Declarations(reader, run).maps) {
        for (const auto& entry : map.entries()) names.insert(entry.first);
    }
    return names;
}

}  // namespace lightbench::daemon::exchange
