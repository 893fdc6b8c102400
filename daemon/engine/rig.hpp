#pragma once

#include "daemon/engine/facilities.hpp"
#include "daemon/engine/prepared_run.hpp"
#include "daemon/store/run_writer.hpp"

namespace lightbench::daemon {

/// The bench as a calibration procedure reaches it. Each step is a stored point, so limits, safety and storage always
/// apply, and what it reads back are the stored values and frames.
class ProcedureRig {
public:
    ProcedureRig(const Facilities& facilities, std::shared_ptr<PreparedRun> run, store::RunWriter& writer)
        : facilities_(facilities), run_(std::move(run)), writer_(writer), reader_(facilities.store.folder()) {}

    const Plan& plan() const { return *run_->plan; }
    /// With the plan's fixed settings, changed by `settings`. Refuses one that is past its limits.
    Step step_with(const Settings& settings) const;

    /// Refuses a step to which a limit or a keep-out zone bars the way from where the bench is. Nothing moves.
    void check_way(const Step& step) const;

    /// Returns the point's number, once it is stored. Throws if the run fails or is aborted.
    std::int64_t take(Step step);
    /// Takes steps that hardware may time as a burst, and returns their points.
    store::Table take_all(std::vector<Step> steps);
    /// Takes the step, and reads the parameter during it, in SI units.
    double read(Step step, const Parameter& parameter);
    std::vector<Frame> capture(Step step, const Instrument& camera);
    /// Throws if the run has been stopped.
    void check_running();

    /// Stores the records as this run's.
    void keep(std::vector<calibration::Record> records);
    /// Drops the records that do not hold under conditions which a new one has changed.
    void drop_stale(const calibration::Conditions& now);
    const calibration::Records& records() const { return run_->records; }

private:
    void await_point(std::int64_t point);

    Facilities facilities_;
    std::shared_ptr<PreparedRun> run_;
    store::RunWriter& writer_;
    store::Reader reader_;
};

}  // namespace lightbench::daemon
