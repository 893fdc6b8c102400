#pragma once

#include "daemon/experiments/optics/optical_path.hpp"
#include "daemon/plan/plan.hpp"

namespace lightbench::daemon {

/// A free-space bench with a camera and a twin: its calibrations, and the corrections that they make to every plan.
/// The imager and the classifier build on it.
class OpticsExperiment final : public Experiment {
public:
    explicit OpticsExperiment(const Bench& bench);

    std::shared_ptr<PlanPart> join(Plan& plan, const yaml::Node& file) const override;
    calibration::Conditions identity() const override;
    calibration::Conditions conditions(const Settings& settings) const override;
    void restate(calibration::Conditions& now, const calibration::Conditions& then) const override;

    std::vector<std::string> procedures() const override;
    Settings calibration_settings() const override { return path.calibration_settings; }
    Procedure prepare(const CalibrationRequest& request, Plan& plan) const override;

    bool is_correction(const calibration::Subject& subject) const override;
    Task<Settings> corrected_positions(Settings given, calibration::Records records) const override;
    std::map<const Parameter*, double> shifts(const calibration::Records& records) const override;
    int frame_lag(const Instrument& camera, const calibration::Records& records) const override;

    /// For a plan that runs the twin: an axis that the twin follows, and that the plan leaves open, goes to its `at`.
    void place_tied_axes(Plan& plan) const;
    /// For a plan that reduces the camera's frames: it has to keep the gain and the region of the calibrations.
    /// Returns the optics under the model that the run began with.
    calibration::Optics hold_calibrated(Plan& plan, const RunStart& run) const;

    const OpticalPath path;

private:
    void add_defaults(Plan& plan) const;

    const Catalog& catalog_;
    const Parameter* gain_;  ///< The camera's, or null.
};

/// Refuses a bench that has no `optics`.
const OpticsExperiment& optics_of(const Bench& bench);

/// One for each source or shutter that a plan which needs light leaves as it is.
std::vector<std::string> warnings_of_unlit_gates(const Plan& plan);

}  // namespace lightbench::daemon
