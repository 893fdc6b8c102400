#include "daemon/engine/calibrations.hpp"

#include <absl/strings/str_replace.h>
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
        if (std::string change = changed_condition(record, now_); !change.empty()) return change;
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
                                                                     const SubjectFilter& wanted) {
    std::map<calibration::Subject, calibration::Record> records;
    const std::vector<store::CalibrationEntry> entries = reader.calibrations();
    Staleness staleness(reader, now);
    for (const store::CalibrationEntry& entry : std::views::reverse(entries)) {
        const calibration::Subject& subject = entry.record.subject;
        const bool is_wanted = !records.contains(subject) && (!wanted || wanted(subject));
        if (is_wanted && staleness.of(entry).empty()) records[subject] = entry.record;
    }
    return records;
}

}  // namespace

BenchFacts facts_of_run(store::Reader& reader, store::RunId run) {
    const std::string path = reader.run(run).bench_path;
    const FileSet files = reader.files(run);
    return files.contents().contains(path) ? facts_of(yaml::Node::parse(files.open(path))) : BenchFacts();
}

calibration::Conditions conditions_in_force(store::Reader& reader, const Bench& bench, const Settings& settings) {
    calibration::Conditions given = bench.conditions(settings);
    if (!given.contains(calibration::whole_frame)) return given;
    calibration::Records found;
    for (auto& [subject, record] :
         newest_that_hold(reader, given, [](const auto& each) { return each.kind == "find"; }))
        found[subject] = std::make_shared<calibration::Record>(std::move(record));
    if (!found.empty()) return calibration::after_finding(found, given);
    // A stale search still shows that parts were moved, and its moves no longer apply. So no earlier record holds.
    const std::string& mounting = given.at(calibration::given_mounting);
    for (const store::CalibrationEntry& entry : reader.calibrations()) {
        const calibration::Record& record = entry.record;
        if (record.subject.kind == "find" && record.depends_on.at(calibration::given_mounting) == mounting)
            given["mounting"] = fmt::format("{}, since calibration {} went stale", mounting, record.id);
    }
    return given;
}

std::string changed_condition(const calibration::Record& record, const calibration::Conditions& now) {
    for (const auto& [name, then] : record.depends_on) {
        const auto found = now.find(name);
        const std::string present = found == now.end() ? "" : found->second;
        if (present != then && !is_bench_fact(name)) return fmt::format("{} was '{}' and is '{}'", name, then, present);
    }
    return {};
}

void shift_selectors(const Bench& bench, const calibration::Records& records) {
    for (const auto& experiment : bench.experiments) {
        for (const auto& [axis, shift] : experiment->shifts(records)) axis->shift = shift;
    }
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

calibration::Records records_in_force(store::Reader& reader, const calibration::Conditions& now,
                                      const SubjectFilter& wanted) {
    calibration::Records records;
    for (const auto& [subject, record] : newest_that_hold(reader, now, wanted))
        records[subject] = reader.with_arrays(record);
    return records;
}

calibration::Records sound_records_in_force(store::Reader& reader, const calibration::Conditions& now) {
    calibration::Records records;
    for (const auto& [subject, record] : newest_that_hold(reader, now, {}))
        store::Faults().attempt([&] { records.emplace(subject, reader.with_arrays(record)); });
    return records;
}

calibration::Records records_by_hand(store::Reader& reader, const Bench& bench) {
    return records_in_force(reader, conditions_in_force(reader, bench, {}), [&](const calibration::Subject& subject) {
        return std::ranges::any_of(bench.experiments, [&](const auto& each) { return each->is_correction(subject); });
    });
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
    std::set<std::string> lines;
    Staleness staleness(reader, now);
    for (const calibration::Subject& subject : needed) {
        if (records.contains(subject)) continue;
        if (subject.key.ends_with(" nm")) lines.insert(absl::StrReplaceAll(subject.key, {{" ", ""}}));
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
