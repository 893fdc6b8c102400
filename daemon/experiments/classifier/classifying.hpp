#pragma once

#include "daemon/exchange/reprocess.hpp"
#include "daemon/experiments/classifier/classification.hpp"
#include "daemon/plan/plan.hpp"
#include "sim/twin/design.hpp"

// Classifying what a projector shows, whether a camera's regions or a chip's ports tell the classes apart.
namespace lightbench::daemon {

/// The part of a plan that has `classify`. A subclass says how the classes are read.
class Classifying : public PlanPart {
public:
    Classifying(Plan& plan, const yaml::Node& file, const Detector& detector);

    std::optional<bool> uses(const calibration::Subject& subject) const override;
    Analyses start(const RunStart& run) override;
    std::vector<std::string> warnings() const override;
    void describe(const Step& step, Observation& observation) const override;

protected:
    virtual std::shared_ptr<const calibration::Classifier> make_classifier(const RunStart& run) = 0;
    /// Fills in what the sample says of its light. Refuses expanded settings that leave that open.
    virtual void add_light(const Settings& settings, calibration::Sample& sample) const = 0;

    /// The choice of the selector `task`; empty where the bench has none. Refuses settings that leave it open.
    std::string task_in(const Settings& settings) const;
    Plan& plan() const { return plan_; }

private:
    Plan& plan_;
    const Detector& detector_;
    bool with_twin_ = true;
    bool calibrated_ = true;
};

/// `camera` is empty where a meter reads the classes. Unless it `needs_calibrations`, it takes the bench to be as drawn
/// where one is missing.
std::shared_ptr<Analysis> make_classification(std::shared_ptr<const calibration::Classifier> classifier,
                                              std::string camera, bool needs_calibrations);

/// Whether one of its results has this name.
bool is_class_result(const std::string& name);

/// For a stored run that classified: brings its records up to date, and returns any design that stands in for its own.
std::optional<twin::Design> prepare_reclassifying(exchange::Reprocessing& reprocessing);

}  // namespace lightbench::daemon
