// A phase modulator that is calibrated from the camera alone, and then shows the phases that it is asked for.
#include <algorithm>

#include "daemon/experiments/slm/comparison.hpp"
#include "daemon/experiments/slm/procedure.hpp"
#include "daemon/experiments/slm/showing.hpp"
#include "daemon/plan/steps.hpp"

namespace lightbench::daemon {
namespace slm {
namespace {

class Slm final : public Experiment {
public:
    explicit Slm(const Bench& bench) : setup_(bench) {}

    std::shared_ptr<PlanPart> join(Plan& plan, const yaml::Node& file) const override {
        return asks_for(file.find("slm")) ? join_showing(setup_, plan, file["slm"]) : nullptr;
    }

    bool reserves(const std::string& name) const override { return name == pcc_name; }
    calibration::Conditions conditions(const Settings&) const override { return setup_.conditions(); }
    std::vector<std::string> procedures() const override { return {subject.kind}; }

    Procedure prepare(const CalibrationRequest& request, Plan& plan) const override {
        if (!request.wavelengths.empty()) {
            throw Error(Cause::bad_input, "a modulator is calibrated at the bench file's 'slm.wavelength'",
                        "Leave --wavelength out");
        }
        setup_.layout.require_calibratable();
        plan.fixed = setup_.settings;
        add_amplitudes(plan.bench.catalog, plan.fixed);
        const auto is_light = [](const Assignment& each) {
            return each.parameter->role == Parameter::Role::gate && each.value == on;
        };
        if (std::ranges::none_of(plan.bench.catalog.expanded(plan.fixed), is_light)) {
            throw Error(Cause::bad_input, "the bench file's 'slm.set' turns on no light",
                        "Add a source's emission or a shutter, which the calibration also needs for its dark frames");
        }
        plan.fixed_line = setup_.layout.wavelength;
        plan.measure(*setup_.camera);
        setup_.keep_patterns(plan);
        return [this](ProcedureRig& rig) { calibrate(setup_, rig); };
    }

private:
    Setup setup_;
};

std::optional<Dependence> dependence_of(const std::string& kind, const BenchFacts&) {
    return kind == subject.kind ? std::optional(Dependence{.only = {"/slm"}}) : std::nullopt;
}

}  // namespace
}  // namespace slm

ExperimentKind slm_kind() {
    return {
        .section = "slm", .make = make_experiment<slm::Slm>, .plan_keys = {"slm"}, .dependence = slm::dependence_of};
}

}  // namespace lightbench::daemon
