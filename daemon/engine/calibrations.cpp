#include "daemon/engine/calibrations.hpp"

#include <fmt/format.h>

#include "calibration/adjustments.hpp"

namespace lightbench::daemon {

calibration::Conditions conditions_for(const Plan& plan, const Settings& present) {
    calibration::Conditions conditions =
        plan.classify ? plan.classify->readout->conditions() : calibration::Conditions();
    if (plan.classify && !plan.bench.path) return conditions;
    const OpticalPath& path = plan.bench.optical_path();
    conditions.insert(path.conditions.begin(), path.conditions.end());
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

std::string staleness(const calibration::Record& record, const calibration::Conditions& now) {
    for (const auto& [name, then] : record.depends_on) {
        const auto found = now.find(name);
        const std::string present = found == now.end() ? "" : found->second;
        if (present != then) return fmt::format("{} was '{}' and is '{}'", name, then, present);
    }
    return {};
}

std::vector<std::string> states_of(const std::vector<store::CalibrationEntry>& entries,
                                   const calibration::Conditions& now) {
    std::vector<std::string> states(entries.size());
    std::set<calibration::Subject> covered;
    for (std::size_t index = entries.size(); index-- > 0;) {
        const std::string change = staleness(entries[index].record, now);
        if (!change.empty()) {
            states[index] = "stale: " + change;
        } else {
            states[index] = covered.insert(entries[index].record.subject).second ? "in force" : "superseded";
        }
    }
    return states;
}

calibration::Records records_in_force(store::Reader& reader, const calibration::Conditions& now, bool for_comparing) {
    calibration::Records records;
    const std::vector<store::CalibrationEntry> entries = reader.calibrations();
    const std::vector<std::string> states = states_of(entries, now);
    for (std::size_t index = 0; index < entries.size(); ++index) {
        if (states[index] == "in force" &&
            (for_comparing || calibration::adjusts_the_bench(entries[index].record.subject)))
            records[entries[index].record.subject] = reader.with_arrays(entries[index].record);
    }
    return records;
}

calibration::Records records_by_hand(store::Reader& reader, const Bench& bench) {
    return bench.path ? records_in_force(reader, bench.path->conditions, false) : calibration::Records();
}

calibration::Records records_of_run(store::Reader& reader, store::RunId run, const calibration::Conditions& now) {
    calibration::Records records;
    for (const store::CalibrationEntry& entry : reader.calibrations(run)) {
        if (const std::string change = staleness(entry.record, now); !change.empty()) {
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
    for (const calibration::Subject& subject : needed) {
        if (records.contains(subject)) continue;
        if (subject.kind == "colour") std::erase(lines.emplace_back(subject.key), ' ');
        if (problems.size() == most_named) continue;
        std::string state = "missing";
        for (const store::CalibrationEntry& entry : reader.calibrations()) {
            if (entry.record.subject == subject) state = "stale (" + staleness(entry.record, now) + ")";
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
