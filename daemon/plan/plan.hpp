#pragma once

#include "daemon/analysis/observation.hpp"
#include "daemon/bench/bench.hpp"
#include "daemon/plan/readout.hpp"
#include "daemon/plan/sweep.hpp"

namespace lightbench::daemon {

/// All that one point needs.
struct Step {
    PointKind kind = PointKind::measure;
    std::int64_t grid_index = 0;
    Settings settings;    ///< Expanded.
    bool detects = true;  ///< False where a procedure wants only `reading`.
    int average = 1;
    int lag = 0;                         ///< Stale frames that the optics' camera gives after a change.
    const Parameter* reading = nullptr;  ///< To read besides the plan's.
    std::vector<Visit> visits;           ///< At each of these the readout's meter is read, and nowhere else.
};

/// Which points are interleaved: before every so many steps of the sweep a dark point, a check for drift,
/// and a reference point.
struct Interleaving {
    std::int64_t dark_every = 0;  ///< 0 is never.
    std::int64_t drift_every = 0;
    std::int64_t reference_every = 0;

    /// The number of points that the first `steps` steps take.
    std::int64_t points_for(std::int64_t steps) const;
    /// The step that a point belongs to, and its part in it.
    std::pair<std::int64_t, PointKind> locate(std::int64_t point) const;
};

struct Classifying {
    std::shared_ptr<const Readout> readout;
    bool with_twin = true;
    bool calibrated = true;
};

/// A plan file, read against a bench. docs/plans.md describes its keys.
struct Plan {
    /// An adaptive plan has no sweep: its steps come from a script.
    Plan(const File& file, const Bench& on_bench, bool adaptive);
    /// With no file, for a calibration.
    explicit Plan(const Bench& on_bench);

    /// The sweep's settings at `at`, with the fixed ones, not yet expanded.
    Settings settings_at(const Sweep::Coordinates& at) const;
    /// Expands `settings`, and changes them as `kind` needs.
    Step make_step(PointKind kind, Settings settings) const;
    /// Adds the highest amplitude for each filter that `settings` tune and give none, so that what an earlier run left
    /// in it does not decide the brightness.
    void add_amplitudes(Settings& settings) const;
    /// Refuses settings in which the camera's gain is not `calibrated_gain`.
    void require_calibrated_gain(const Settings& settings) const;
    /// What a classified step shows. Refuses one that leaves that open.
    calibration::Sample sample_of(const Step& step) const;
    Duration settle_time(const Parameter& parameter) const;
    /// Where axes go first, so that they reach their targets from the same side. `from` is by parameter index.
    Settings approach_moves(const Settings& changes, const std::vector<Value>& from) const;
    /// Whether it sets or sweeps the parameter itself.
    bool names(const Parameter* parameter) const;

    const Bench& bench;
    std::optional<File> source;
    std::string name;
    std::string note;
    std::vector<std::string> tags;
    Settings fixed;
    Sweep sweep;
    std::vector<Instrument*> detectors;
    std::vector<const Parameter*> readings;  ///< Further parameters to read at each point.
    int average = 1;
    Interleaving interleaving;
    Settings reference_settings;       ///< Expanded.
    std::optional<Length> most_drift;  ///< Beyond it, the run pauses.
    bool compare = false;
    std::optional<Classifying> classify;
    bool equal_power = false;
    calibration::Records records;  ///< They correct its stages and amplitudes, and give the frame lag.
    std::string calibrated_gain;   ///< Of the optics' camera, as formatted. Empty where any will do.
    /// Where the axes stood when the twin was registered, for a plan that compares.
    std::optional<Settings> calibrated_positions;
    int retries = 2;
    std::map<const Parameter*, Duration> settle;
    std::map<const Parameter*, double> approach;

private:
    void parse_classify(const yaml::Node& root);
    void parse_measure(const yaml::Node& root);
    void parse_timing(const yaml::Node& root);
    void parse_interleaving(const yaml::Node& root);
    void add_defaults(const yaml::Node& root);
};

/// Changes expanded settings to those of a dark frame.
void make_dark(Settings& settings);

}  // namespace lightbench::daemon
