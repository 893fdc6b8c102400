#include "daemon/engine/same_bench.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "daemon/engine/calibrations.hpp"

namespace lightbench::daemon {

Error other_bench(const store::Run& run, const std::string& change) {
    return {Cause::bad_input, fmt::format("this is not the bench of run {}: {}", run.id, change),
            "Resume it on the bench in " + run.bench_path + " as it was, or start a new run"};
}

void require_same_bench(store::Reader& reader, const store::Run& run, const Bench& bench) {
    const auto now = bench.restated(bench.identity(), run.bench);
    for (const auto& [name, then] : run.bench) {
        const auto found = now.find(name);
        if (name.ends_with(".firmware") || (found != now.end() && found->second == then)) continue;
        throw other_bench(run, fmt::format("{} was '{}' and is {}", name, then,
                                           found == now.end() ? "gone" : "'" + found->second + "'"));
    }
    if (const std::string change = change_between(facts_of_run(reader, run.id), bench.facts); !change.empty())
        throw other_bench(run, change);
}

void require_same_choices(const store::Run& run, const Plan& plan) {
    const auto selectors = yaml::Node::parse(plan.source.value().set().open(run.bench_path)).find("selectors");
    const auto keeps_its_order = [&](const Series& series) {
        const auto entry = selectors ? selectors->find(series.parameter().name) : std::nullopt;
        if (!entry || plan.source->bytes().find('*') == std::string_view::npos) return true;
        const std::vector<std::string>& choices = series.parameter().choices;
        std::vector<std::ptrdiff_t> places;
        for (const auto& [choice, node] : entry->entries()) {
            if (const auto found = std::ranges::find(choices, choice); found != choices.end())
                places.push_back(found - choices.begin());
        }
        return std::ranges::is_sorted(places);
    };
    const auto is_the_same = [&](const store::SweepAxis& axis, const Sweep::Entry& entry) {
        return axis.size == entry.size && std::ranges::all_of(entry.series, keeps_its_order);
    };
    if (!std::ranges::equal(run.axes, plan.sweep.entries(), is_the_same))
        throw other_bench(run, "a selector that the run sweeps has other choices");
}

}  // namespace lightbench::daemon
