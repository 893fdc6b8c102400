#pragma once

#include "calibration/record.hpp"
#include "daemon/bench/bench_facts.hpp"
#include "daemon/bench/parameter.hpp"

namespace lightbench::twin {
class Twin;
}
namespace lightbench::store {
class Reader;
struct CalibrationEntry;
}  // namespace lightbench::store

// All that the core knows of an experiment. docs/extending.md shows how to add one.
namespace lightbench::daemon {

struct Bench;
struct Plan;
class PlanPart;
class ProcedureRig;
namespace exchange {
struct Reprocessing;
}
namespace report {
class Html;
struct Findings;
struct RunData;
}  // namespace report

/// What `lightbench calibrate` asks for, and the bench as it finds it.
struct CalibrationRequest {
    std::string name;  ///< One of the experiment's `procedures`.
    std::vector<Length> wavelengths;
    Settings present;
    calibration::Conditions conditions;
    calibration::Records records;  ///< Those in force.
    twin::Twin& twin;
};

/// Takes the points of a calibration run and keeps its records, on a thread of its own.
using Procedure = std::function<void(ProcedureRig&)>;

/// An experiment on one bench. It never changes once made, so any thread may call it.
class Experiment {
public:
    virtual ~Experiment() = default;

    /// Reads its keys of a plan's `file`, and adds its detectors and defaults. Null if it has no part in that plan.
    virtual std::shared_ptr<PlanPart> join(Plan& /*plan*/, const yaml::Node& /*file*/) const { return nullptr; }
    /// Whether its results have this name, which a selector then cannot.
    virtual bool reserves(const std::string& /*name*/) const { return false; }
    /// What must be the same for a run to be resumed, beyond the bench file's own values.
    virtual calibration::Conditions identity() const { return {}; }
    /// Likewise for its calibration records to hold, under these expanded settings.
    virtual calibration::Conditions conditions(const Settings& /*settings*/) const { return {}; }
    /// Puts an identity or conditions in the terms of a run that began with the identity `then`.
    virtual void restate(calibration::Conditions& /*now*/, const calibration::Conditions& /*then*/) const {}

    virtual std::vector<std::string> procedures() const { return {}; }
    /// What holds while it is calibrated.
    virtual Settings calibration_settings() const { return {}; }
    /// Fills in the calibration run's `plan`. Empty if there is nothing to do.
    virtual Procedure prepare(const CalibrationRequest& /*request*/, Plan& /*plan*/) const { return {}; }

    /// Whether such a record changes how the bench is driven, and so applies to commands by hand too.
    virtual bool is_correction(const calibration::Subject& /*subject*/) const { return false; }
    /// Where a run would put the axes that selectors set, with `given` choices and the others as they stand.
    virtual Task<Settings> corrected_positions(Settings /*given*/, calibration::Records /*records*/) const {
        co_return Settings();
    }
    /// How far `records` have found the positions of all of a selector's choices to lie from those in the bench file.
    virtual std::map<const Parameter*, double> shifts(const calibration::Records& /*records*/) const { return {}; }
    /// How many frames a camera gives after a change before the first that shows it.
    virtual int frame_lag(const Instrument& /*camera*/, const calibration::Records& /*records*/) const { return 0; }
};

template <class T>
std::unique_ptr<Experiment> make_experiment(const Bench& bench) {
    return std::make_unique<T>(bench);
}

/// What can be said of an experiment with no bench at hand. Only the first two are needed.
struct ExperimentKind {
    std::string section;                                      ///< A bench has the experiment if its file has this key.
    std::unique_ptr<Experiment> (*make)(const Bench& bench);  ///< Usually `make_experiment`.
    std::vector<std::string> plan_keys;
    /// Keys that it reads in a selector's choices.
    std::vector<std::string> choice_keys;
    /// Selectors whose axes its calibrations move away from the positions in the bench file.
    std::vector<std::string> corrected_selectors;
    /// Keys of the bench file on which no result depends.
    Patterns harmless;
    /// What a record of this kind depends on. No value if that is not one of its own.
    std::optional<Dependence> (*dependence)(const std::string& kind, const BenchFacts& facts) = nullptr;
    /// Adds the analyses that compute a stored run's results again. False if the run is not one of its own.
    bool (*reprocess)(exchange::Reprocessing& reprocessing) = nullptr;
    /// Adds its sections to the report of a run that is one of its own.
    void (*report)(const report::RunData& data, report::Findings& findings) = nullptr;
    /// What a report says first of the records that its runs made and used.
    report::Html (*report_records)(store::Reader& reader, std::span<const store::CalibrationEntry> entries) = nullptr;
};

/// Each comes before those that it builds on. daemon/experiments/experiments.cpp has the list.
const std::vector<ExperimentKind>& experiment_kinds();

/// Their sections of a bench file, each once.
std::vector<std::string> experiment_sections();

/// `own`, followed by that list of every kind.
std::vector<std::string> with_those_of_experiments(std::vector<std::string> own,
                                                   std::vector<std::string> ExperimentKind::* list);

}  // namespace lightbench::daemon
