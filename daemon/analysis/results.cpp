#include "daemon/analysis/results.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "daemon/analysis/expression.hpp"

namespace lightbench::daemon {

/// Makes the analysis for `name: spec`, or refuses `spec` at its line.
using Maker = std::shared_ptr<Analysis>(const std::string& name, const yaml::Node& spec, const RunLayout& layout);

Maker make_formula;

/// Declares `make_KEY`, and gives it the results that are written as `{KEY: ...}`.
#define KIND(key)            \
    {#key, [] {              \
         Maker make_##key;   \
         return &make_##key; \
     }()}

// NOLINTNEXTLINE(misc-use-anonymous-namespace): there, KIND would declare functions that no other file can define.
static const std::map<std::string, Maker*> kinds{
    // Each is one file of this folder.
    KIND(less_dark), KIND(malus), KIND(normalize), KIND(peak), KIND(python), KIND(spot), KIND(stokes), KIND(sum),
};

std::vector<std::string> result_kinds() {
    std::vector<std::string> keys;
    keys.reserve(kinds.size());
    for (const auto& [key, maker] : kinds) keys.push_back(key);
    return keys;
}

namespace {

Maker* maker_for(const yaml::Node& spec) {
    if (spec.is_scalar()) return make_formula;
    const std::vector<std::string> keys = result_kinds();
    if (!spec.is_map() || spec.entries().empty())
        spec.fail("a result is a formula or a map",
                  fmt::format("Write a formula, or one of {}", fmt::join(keys, ", ")));
    for (const auto& [key, value] : spec.entries()) {
        if (kinds.contains(key)) return kinds.at(key);
    }
    const std::string first = spec.entries().front().first;
    spec.fail(fmt::format("there is no kind of result '{}'", first), suggest(first, keys));
}

void require_plain(const std::string& name, const yaml::Node& spec) {
    const auto is_plain = [](char letter) { return is_name_letter(letter) || letter == '-'; };
    if (name.empty() || name.size() > 64 || name.find_first_of("0123456789-") == 0 ||
        !std::ranges::all_of(name, is_plain))
        spec.fail(fmt::format("'{}' cannot name a result", name),
                  "Use up to 64 letters, digits, _ and -, with a letter first");
}

/// Exports and datasets put all of these side by side.
bool is_taken(const std::string& name, const RunLayout& layout) {
    static const std::set<std::string> about_a_point{"burst_start", "fault",   "kind", "point",
                                                     "repeat",      "retries", "step", "time"};
    const auto has_it = [&](const store::Column& column) {
        return column.name == name || column.name.starts_with(name + "@") || (column.axis && axis_name(column) == name);
    };
    return about_a_point.contains(name) || layout.cameras.contains(name) || std::ranges::any_of(layout.columns, has_it);
}

std::shared_ptr<Analysis> read_result(const std::string& name, const yaml::Node& spec, RunLayout& layout) {
    require_plain(name, spec);
    std::shared_ptr<Analysis> analysis = spec.blame([&] { return maker_for(spec)(name, spec, layout); });
    for (const store::Column& output : analysis->outputs()) {
        if (!is_taken(output.name, layout)) continue;
        spec.fail(fmt::format("the name '{}' already stands for another of the run's values", output.name),
                  "Choose another name");
    }
    store::Columns columns;
    analysis->check(Observation(columns));
    layout.add(*analysis);
    return analysis;
}

}  // namespace

Analyses read_results(const yaml::Node& results, RunLayout& layout) {
    Analyses analyses;
    for (const auto& [name, spec] : results.entries()) analyses.push_back(read_result(name, spec, layout));
    return analyses;
}

Analyses read_revised_results(const std::vector<yaml::Node>& maps, RunLayout& layout) {
    using Entry = std::pair<std::string, yaml::Node>;
    std::vector<Entry> waiting;
    for (const yaml::Node& map : maps) {
        for (const Entry& entry : map.entries()) {
            const auto replaced = std::erase_if(waiting, [&](const Entry& old) { return old.first == entry.first; });
            if (replaced == 0 || !entry.second.is_null()) waiting.push_back(entry);
        }
    }
    // An old result may use one that has been replaced, and so has to wait for it.
    Analyses analyses;
    while (!waiting.empty()) {
        std::vector<Entry> refused;
        std::optional<Error> cause;
        for (const Entry& entry : waiting) {
            try {
                analyses.push_back(read_result(entry.first, entry.second, layout));
            } catch (const Error& error) {
                refused.push_back(entry);
                // Of the newest file that has a mistake, the first is the likeliest to have caused the rest.
                if (!cause || cause->place().file != error.place().file) cause = error;
            }
        }
        if (refused.size() == waiting.size()) throw Error(cause.value());
        waiting = std::move(refused);
    }
    return analyses;
}

}  // namespace lightbench::daemon
