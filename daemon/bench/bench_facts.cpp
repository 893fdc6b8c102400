#include "daemon/bench/bench_facts.hpp"

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "common/file_part.hpp"
#include "common/text.hpp"
#include "daemon/bench/experiment.hpp"
#include "daemon/store/database.hpp"

namespace lightbench::daemon {
namespace {

Patterns joined(std::initializer_list<Patterns> lists) {
    Patterns all;
    for (const Patterns& list : lists) all.insert(all.end(), list.begin(), list.end());
    return all;
}

const Patterns harmless = joined({
    // How an instrument is reached. Which one answers is compared by its serial number.
    {"/virtual", "/triggers"},
    below("/devices/*", {"port", "address", "gpib", "baud", "serial", "model", "timeout", "record", "token_file",
                         "certificate", "error_queue", "readout", "features/Gev*", "features/DeviceLink*"}),
    below("/devices/*", {"command", "start_timeout"}),
    // What only tells or watches.
    {"/hooks", "/log"},
    // What only refuses or waits.
    {"/keep_out", "/idle_timeout", "/selectors/*/*/operator"},
    below("/devices/*", {"limits", "tolerance", "leeway", "settle", "speed", "move_time", "warm_up", "analysis"}),
    below("/devices/*/parameters/*", {"range", "tolerance", "time"}),
    below("/devices/*/power", {"range", "tolerance", "time"}),
    {"/devices/*/emission/time", "/devices/*/meter/time", "/devices/*/meter/*/time"},
});

/// A filter's highest amplitude is the one that plans get by default.
const Patterns never_harmless{"/devices/*/limits/amplitude"};

/// Every record that depends on these names them itself.
const Patterns named_by_records = below("/devices/*", {"gain", "region", "features"});

bool matches(const Patterns& patterns, const std::string& path) {
    return std::ranges::any_of(patterns, [&](const std::string& pattern) {
        return ::fnmatch(pattern.c_str(), path.c_str(), FNM_PATHNAME | FNM_LEADING_DIR) == 0;
    });
}

bool counts(const std::string& path) {
    static const Patterns all_harmless = with_those_of_experiments(harmless, &ExperimentKind::harmless);
    return !matches(all_harmless, path) || matches(never_harmless, path);
}

std::string text_or_digest(const yaml::Node& value) {
    const FileSet::Contents& files = value.source().set().contents();
    const std::string name = absl::StrReplaceAll(value.text(), {{"\\", "/"}});
    const auto named = files.find(std::filesystem::path(value.source().path()).parent_path() / whole_file(name));
    if (named == files.end()) return value.text();
    const std::string file = "a file with the digest " + store::content_key(named->second).substr(0, 12);
    return part_of(name).empty() ? file : fmt::format("'{}' of {}", part_of(name), file);
}

void collect(const yaml::Node& node, const std::string& path, BenchFacts& facts) {
    if (node.is_null()) return;
    if (node.is_map()) {
        for (const auto& [key, value] : node.entries()) collect(value, fmt::format("{}/{}", path, key), facts);
    } else if (node.is_list()) {
        for (int number = 0; const yaml::Node& item : node.items())
            collect(item, fmt::format("{}/{}", path, ++number), facts);
    } else if (counts(path)) {
        facts[path] = text_or_digest(node);
    }
}

/// "/devices/stage/" or "/selectors/object/two/" for what lies below those, and otherwise empty.
std::string owner_of(const std::string& path) {
    int depth = path.starts_with("/devices/") ? 2 : path.starts_with("/selectors/") ? 3 : 0;
    std::size_t end = 0;
    for (; depth > 0 && end != std::string::npos; --depth) end = path.find('/', end + 1);
    return end == 0 || end == std::string::npos ? "" : path.substr(0, end + 1);
}

bool has_any_below(const BenchFacts& facts, const std::string& parent) {
    const auto first = facts.lower_bound(parent);
    return first != facts.end() && first->first.starts_with(parent);
}

std::string value_at(const BenchFacts& facts, const std::string& path) {
    const auto found = facts.find(path);
    return found == facts.end() ? "" : found->second;
}

/// "0.5 mm" is "500um", and "on" is "true".
bool mean_the_same(const std::string& one, const std::string& other) {
    if (lowered(one) == lowered(other) || (parse_switch(one) && parse_switch(one) == parse_switch(other))) return true;
    const auto first = parse_quantity(one);
    const auto second = parse_quantity(other);
    return first && second && first->dimension == second->dimension &&
           std::abs(first->si - second->si) <= 1e-12 * std::abs(first->si);
}

Dependence dependence_of(const std::string& kind, const BenchFacts& facts) {
    for (const ExperimentKind& experiment : experiment_kinds()) {
        if (experiment.dependence == nullptr || !has_any_below(facts, "/" + experiment.section + "/")) continue;
        if (auto dependence = experiment.dependence(kind, facts)) return *dependence;
    }
    return {};
}

}  // namespace

Patterns below(const std::string& parent, Patterns keys) {
    for (std::string& key : keys) key.insert(0, parent + "/");
    return keys;
}

BenchFacts facts_of(const yaml::Node& bench) {
    BenchFacts facts;
    if (bench.find("devices")) collect(bench, "", facts);
    return facts;
}

BenchFacts facts_for_record(const BenchFacts& facts, const std::string& kind) {
    const Dependence dependence = dependence_of(kind, facts);
    const Patterns named = joined({named_by_records, dependence.named_by_record});
    BenchFacts kept;
    std::set<std::string> mentioned;
    const auto mention = [&](const std::string& path, const std::string& value) {
        mentioned.insert(lowered(value.substr(0, value.find('.'))));
        for (const std::string& part : std::vector<std::string>(absl::StrSplit(path, '/'))) {
            if (const auto dot = part.find('.'); dot != std::string::npos)
                mentioned.insert(lowered(part.substr(0, dot)));
        }
    };
    const auto keep = [&](const std::string& path, const std::string& value) {
        mention(path, value);
        if (!matches(named, path)) kept[path] = value;
    };
    const auto for_each_below = [&](const std::string& parent, const auto& visit) {
        for (auto fact = facts.lower_bound(parent); fact != facts.end() && fact->first.starts_with(parent); ++fact)
            visit(fact->first, fact->second);
    };

    for_each_below("/", [&](const std::string& path, const std::string& value) {
        if (!owner_of(path).empty() || matches(dependence.harmless, path)) return;
        if (!dependence.only.empty() && !matches(dependence.only, path)) return;
        keep(path, value);
        // Where it chooses among a selector's choices, that choice counts too.
        for_each_below(fmt::format("/selectors{}/{}/", path.substr(path.rfind('/')), value),
                       [&](const std::string& own, const std::string& setting) {
                           if (path.find("/set/") != std::string::npos || matches(dependence.keys_of_choices, own))
                               keep(own, setting);
                       });
    });
    // Their positions are among the conditions that records name.
    for (const std::string& choice : dependence.mounting) for_each_below(choice, mention);
    for_each_below("/devices/", [&](const std::string& path, const std::string& value) {
        const std::vector<std::string> parts = absl::StrSplit(path, '/');
        if (mentioned.contains(lowered(parts.at(2))) && !matches(named, path)) kept[path] = value;
    });
    return kept;
}

std::string change_between(const BenchFacts& then, const BenchFacts& now) {
    for (const BenchFacts* side : {&then, &now}) {
        for (const auto& [path, value] : *side) {
            if (!is_bench_fact(path)) continue;
            const std::string before = value_at(then, path);
            const std::string after = value_at(now, path);
            if (before == after || !counts(path) || mean_the_same(before, after)) continue;
            const std::string owner = owner_of(path);
            if (!owner.empty() && !(has_any_below(then, owner) && has_any_below(now, owner))) continue;
            const auto quoted = [](const std::string& text) { return text.empty() ? "left out" : "'" + text + "'"; };
            return fmt::format("{} was {} and is {}", absl::StrReplaceAll(path.substr(1), {{"/", "."}}), quoted(before),
                               quoted(after));
        }
    }
    return {};
}

}  // namespace lightbench::daemon
