#pragma once

#include "daemon/bench/bench.hpp"
#include "daemon/store/reader.hpp"

// Which of the stored calibrations hold for the bench as it is.
namespace lightbench::daemon {

/// Those of the bench file that a run kept. Empty if it kept none.
BenchFacts facts_of_run(store::Reader& reader, store::RunId run);

/// The bench's conditions under these expanded settings, as its calibrations have changed them.
calibration::Conditions conditions_in_force(store::Reader& reader, const Bench& bench, const Settings& settings);
/// Which of the conditions that a record names has changed, and how. Empty if none has.
std::string changed_condition(const calibration::Record& record, const calibration::Conditions& now);
/// Has the selectors read their axes from where `records` have found the bench to be. It is called on the loop.
void shift_selectors(const Bench& bench, const calibration::Records& records);

/// For each entry: "in force", "superseded", or "stale: " and why.
std::vector<std::string> states_of(store::Reader& reader, const std::vector<store::CalibrationEntry>& entries,
                                   const calibration::Conditions& now);

using SubjectFilter = std::function<bool(const calibration::Subject&)>;

/// Those that are `wanted`, or with no filter all. Refuses one that is damaged.
calibration::Records records_in_force(store::Reader& reader, const calibration::Conditions& now,
                                      const SubjectFilter& wanted = {});
/// For calibrating, where one that is damaged counts as missing, and so is made again.
calibration::Records sound_records_in_force(store::Reader& reader, const calibration::Conditions& now);
/// Those that correct a command by hand.
calibration::Records records_by_hand(store::Reader& reader, const Bench& bench);
/// Those that a run was checked with. Refuses one that has become stale.
calibration::Records records_of_run(store::Reader& reader, store::RunId run, const calibration::Conditions& now);

/// Refuses unless `records` has all of `needed`, saying which are missing and which stale.
void require_all(store::Reader& reader, const calibration::Records& records,
                 const std::set<calibration::Subject>& needed, const calibration::Conditions& now);

}  // namespace lightbench::daemon
