#include "daemon/engine/calibrations.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "calibration/adjustments.hpp"
#include "daemon/store/damage.hpp"

namespace lightbench::daemon {
namespace {

bool has_bench_facts(const calibration::Conditions& conditions) {
    return std::ranges::any_of(conditions, [](const auto& condition) { return is_bench_fact(condition.first); });
}

/// Judges records against the bench as it is.
class Staleness {
public:
    Staleness(store::Reader& reader, const calibration::Conditions& now) : reader_(reader), now_(now) {}

    /// What has changed since the record was made; empty if nothing has.
    std::string of(const store::CalibrationEntry& entry) {
        const calibration::Record& record = entry.record;
        for (const auto& [name, then] : record.depends_on) {
            const auto found = now_.find(name);
            const std::string present = found == now_.end() ? "" : found->second;
            if (present != then && !is_bench_fact(name))
                return fmt::format("{} was '{}' and is '{}'", name, then, present);
        }
        const std::string& kind = record.subject.kind;
        BenchFacts then;
        try {
            then = has_bench_facts(record.depends_on) ? record.depends_on : facts_for_record(kept_by(entry.run), kind);
        } catch (const Error& error) {
            if (error.cause() != Cause::not_found) return "its run's bench file cannot be read: " + error.problem();
        }
        if (then.empty() || !has_bench_facts(now_)) return {};
        if (!now_by_kind_.contains(kind)) now_by_kind_[kind] = facts_for_record(now_, kind);
        return change_between(then, now_by_kind_.at(kind));
    }

private:
    /// For a record that lists no facts itself: its run has a copy of the bench file.
    const BenchFacts& kept_by(store::RunId run) {
        if (!by_run_.contains(run)) by_run_.emplace(run, facts_of_run(reader_, run));
        return by_run_.at(run);
    }

    store::Reader& reader_;
    const calibration::Conditions& now_;
    std::map<std::string, BenchFacts> now_by_kind_;
    std::map<store::RunId, BenchFacts> by_run_;
};

/// Without their arrays.
std::map<calibration::Subject, calibration::Record> newest_that_hold(store::Reader& reader,
                                                                     const calibration::Conditions& now,
                                                                     bool for_comparing) {
    std::map<calibration::Subject, calibration::Record> records;
    const std::vector<store::CalibrationEntry> entries = reader.calibrations();
    Staleness staleness(reader, now);
    for (const store::CalibrationEntry& entry : std::views::reverse(entries)) {
        const calibration::Subject& subject = entry.record.subject;
        const bool is_wanted = !records.contains(subject) && (for_comparing || calibration::adjusts_the_bench(subject));
        if (is_wanted && staleness.of(entry).empty()) records[subject] = entry.record;
    }
    return records;
}

}  // namespace

calibration::Conditions conditions_for(const Plan& plan, const Settings& present) {
    calibration::Conditions conditions = plan.bench.conditions();
    if (plan.bench.chip) return conditions;
    const OpticalPath& path = plan.bench.optical_path();
    const Parameter* gain = plan.bench.catalog.find(path.camera, Parameter::Role::gain);
    if (gain == nullptr) return conditions;
    const Settings fixed = plan.bench.catalog.expanded(plan.fixed);
    const Value* value = find_value(fixed, gain);
    if (value == nullptr && (plan.compare || plan.classify) && plan.names(gain)) {
        throw Error(Cause::calibration, "calibrations hold for one gain, and the plan sweeps it",
                    "Make a run for each gain");
    }
    if (value == nullptr) value = find_value(present, gain);
    if (value != nullptr) conditions["camera.gain"] = gain->format(*value);
    return conditions;
}

BenchFacts facts_of_run(store::Reader& reader, store::RunId run) {
    const std::string path = reader.run(run).bench_path;
    const FileSet files = reader.files(run);
    return files.contents().contains(path) ? facts_of(yaml::Node::parse(files.open(path))) : BenchFacts();
}

std::vector<std::string> states_of(store::Reader& reader, const std::vector<store::CalibrationEntry>& entries,
                                   const calibration::Conditions& now) {
    std::vector<std::string> states(entries.size());
    std::set<calibration::Subject> covered;
    Staleness staleness(reader, now);
    for (std::size_t index = entries.size(); index-- > 0;) {
        const std::string change = staleness.of(entries[index]);
        if (!change.empty()) {
            states[index] = "stale: " + change;
        } else if (!covered.insert(entries[index].record.subject).second) {
            states[index] = "superseded";
        } else {
            states[index] = entries[index].is_damaged ? "stale: it is damaged" : "in force";
        }
    }
    return states;
}

calibration::Records records_in_force(store::Reader& reader, const calibration::Conditions& now, bool for_comparing) {
    calibration::Records records;
    for (const auto& [subject, record] : newest_that_hold(reader, now, for_comparing))
        records[subject] = reader.with_arrays(record);
    return records;
}

calibration::Records sound_records_in_force(store::Reader& reader, const calibration::Conditions& now) {
    calibration::Records records;
    for (const auto& [subject, record] : newest_that_hold(reader, now, true))
        store::Faults().attempt([&] { records.emplace(subject, reader.with_arrays(record)); });
    return records;
}

calibration::Records records_by_hand(store::Reader& reader, const Bench& bench) {
    return bench.path ? records_in_force(reader, bench.conditions(), false) : calibration::Records();
}

calibration::Records records_of_run(store::Reader& reader, store::RunId run, const calibration::Conditions& now) {
    calibration::Records records;
    Staleness staleness(reader, now);
    for (const store::CalibrationEntry& entry : reader.calibrations(run)) {
        if (const std::string change = staleness.of(entry); !change.empty()) {
            throw Error(Cause::calibration,
                        fmt::format("the run's calibration {} is stale: {}", to_string(entry.record.subject), change),
                        "Put the bench back as it was, or start a new run");
        }
        records[entry.record.subject] = reader.with_arrays(entry.record);
    }
    return records;
}

void require_all(store::Reader& reader, const calibration::Records& records,
                 const std::set<calibration::Subject>& needed, const calibration::Conditions& now) {
    constexpr std::size_t most_named = 6;
    constexpr std::size_t most_lines = 120;  // A status carries 2,000 bytes.
    std::vector<std::string> problems;
    std::vector<std::string> lines;
    Staleness staleness(reader, now);
    for (const calibration::Subject& subject : needed) {
        if (records.contains(subject)) continue;
        if (subject.kind == "colour") std::erase(lines.emplace_back(subject.key), ' ');
        if (problems.size() == most_named) continue;
        std::string state = "missing";
        for (const store::CalibrationEntry& entry : reader.calibrations()) {
            if (entry.record.subject == subject) state = "stale (" + staleness.of(entry) + ")";
        }
        problems.push_back(to_string(subject) + " is " + state);
    }
    if (problems.empty()) return;
    const std::string for_lines =
        lines.size() > most_lines
            ? " with --wavelength for each line of the plan"
            : fmt::format(", and for lines that the bench file does not list add: --wavelength {}",
                          fmt::join(lines, " "));
    throw Error(Cause::calibration, fmt::format("the calibration {}", fmt::join(problems, "; ")),
                "Run 'lightbench calibrate all'" + (lines.empty() ? "" : for_lines));
}

}  // namespace lightbench::daemon
