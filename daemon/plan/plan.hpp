#pragma once

#include "daemon/analysis/layout.hpp"
#include "daemon/bench/bench.hpp"
#include "daemon/plan/interleaving.hpp"
#include "daemon/plan/plan_part.hpp"
#include "daemon/plan/stability.hpp"
#include "daemon/plan/sweep.hpp"

namespace lightbench::daemon {

class Pacer;

/// A plan, read against a bench. docs/plans.md describes its keys. Once it has been started it never changes.
struct Plan {
    /// An empty one, for a calibration or for `read_plan` to fill in.
    explicit Plan(const Bench& on_bench) : bench(on_bench) {}
    Plan(const Plan&) = delete;
    Plan& operator=(const Plan&) = delete;

    /// Whether it sets or sweeps the parameter itself.
    bool names(const Parameter* parameter) const;
    /// Sets the parameter throughout, unless the plan names it or it is null.
    void set_by_default(const Parameter* parameter, Value value);
    void measure(const Detector& detector);
    /// Keeps only this region of the frames of a camera that it measures.
    void crop(Instrument& camera, const SensorFormat& region);
    /// The instruments that are only logged beside it. Their faults are none of the run's.
    InstrumentSet bystanders() const;

    /// Whether the run is to use such a calibration record.
    bool uses(const calibration::Subject& subject) const;
    /// Makes the analyses, once `records` is set.
    void start(const RunStart& run);
    /// What its points will hold, by the analyses that it has so far.
    RunLayout layout() const;
    /// Refuses settings that change one of the `calibrated_values`.
    void require_as_calibrated(const Settings& settings) const;

    const Bench& bench;
    std::optional<File> source;
    std::string name;
    std::string note;
    std::vector<std::string> tags;
    std::map<std::string, std::string> fields;

    bool is_adaptive = false;  ///< It has no sweep: its steps come from a script.
    Settings fixed;
    Sweep sweep;
    Interleaving interleaving;
    Settings reference_settings;  ///< Expanded.
    /// Why the run should pause after this interleaved calibration point, if it should. It may be empty.
    std::function<std::optional<Error>(const Observation&)> review;
    std::optional<Length> fixed_line;  ///< The wavelength of a source that no filter tunes.
    std::map<const Parameter*, Duration> settle;
    std::vector<StableWait> stable;
    std::map<const Parameter*, double> approach;
    const Series* snaked = nullptr;  ///< A motor's rows, in which backlash is taken up only at the end.
    int retries = 2;
    std::shared_ptr<const Pacer> pacer;  ///< Null where every point is taken by itself.

    std::vector<const Detector*> detectors;
    Detectors own_detectors;                 ///< Those among them that are not the bench's.
    std::vector<const Parameter*> readings;  ///< Further parameters to read at each point.
    int average = 1;

    std::vector<std::shared_ptr<PlanPart>> parts;
    calibration::Records records;
    /// The values, as formatted, for which alone the records hold.
    std::map<const Parameter*, std::string> calibrated_values;
    bool has_dark_calibration = false;  ///< Its results need no dark point.
    std::optional<yaml::Node> results;  ///< The user's own, which `start` reads.
    Analyses analyses;
};

/// Whether a key of a plan is there, as `true` or with a map of its own.
bool asks_for(const std::optional<yaml::Node>& key);

std::shared_ptr<Plan> read_plan(const File& file, const Bench& bench, bool adaptive);

}  // namespace lightbench::daemon
