#pragma once

#include "daemon/analysis/analysis.hpp"
#include "daemon/bench/detector.hpp"
#include "daemon/bench/experiment.hpp"

namespace lightbench::daemon {

/// A place at which a meter is read, within one point. The reading's name gets the suffix "@name".
struct Visit {
    std::string name;
    Settings settings;  ///< Expanded.
};

/// All that one point needs.
struct Step {
    PointKind kind = PointKind::measure;
    std::int64_t grid_index = 0;
    Settings settings;    ///< Expanded.
    bool detects = true;  ///< False where a procedure wants only `reading`.
    int average = 1;
    const Instrument* lagging = nullptr;  ///< A camera that gives `lag` stale frames after a change.
    int lag = 0;
    /// Of that camera's frames, where a procedure has picked one since its run began. See `name_of_region`.
    std::optional<SensorFormat> region;
    const Parameter* reading = nullptr;  ///< To read besides the plan's.
    const Detector* visiting = nullptr;  ///< It is read at each of the `visits`, and nowhere else.
    std::vector<Visit> visits;
    const Parameter* descending = nullptr;  ///< A motor that steps down to it and takes up no backlash.
};

/// A run's frames of one name have one size, so those of a step with a `region` are stored under this name.
inline std::string name_of_region(const std::string& camera) { return camera + ".region"; }

/// A run whose calibrations have been chosen.
struct RunStart {
    store::Reader& reader;
    const calibration::Conditions& conditions;
    const store::Run* resumed;  ///< Null for a new run.
    twin::Twin& twin;
};

/// An experiment's part in one plan. Where a plan has several, each acts before those that it builds on.
class PlanPart {
public:
    /// The points that its analyses have to check differ only in the parameters that matter.
    struct Variety {
        std::function<bool(const Parameter&)> matters;
        std::int64_t most = 0;
        std::string too_many;  ///< The refusal beyond that.
    };

    virtual ~PlanPart() = default;

    /// Whether the run is to use such a calibration record. No value leaves that to the next part.
    virtual std::optional<bool> uses(const calibration::Subject& /*subject*/) const { return std::nullopt; }
    /// Called once the plan has its records.
    virtual Analyses start(const RunStart& /*run*/) { return {}; }
    virtual std::vector<std::string> warnings() const { return {}; }

    /// Changes the settings of a step, not yet expanded, to those of the calibration point that comes before it.
    virtual void aim_at_standard(Settings& /*settings*/) const {}
    /// Completes or corrects a step, or refuses it.
    virtual void adjust(Step& /*step*/) const {}
    /// Adds to a point what its analyses need to know of the step. It is stored, so `reprocess` has it too.
    virtual void describe(const Step& /*step*/, Observation& /*observation*/) const {}

    Place place;  ///< In the plan's file, for its refusals.
    std::optional<Variety> variety;
};

}  // namespace lightbench::daemon
