// Peaks the light in a fibre.
#include "daemon/engine/rig.hpp"
#include "daemon/experiments/fibre/fibre_setup.hpp"

namespace lightbench::daemon {
namespace {

class Fibre final : public Experiment {
public:
    explicit Fibre(const Bench& bench) : setup_(bench) {}

    std::vector<std::string> procedures() const override { return {"fibre"}; }

    Procedure prepare(const CalibrationRequest& request, Plan& plan) const override {
        plan.fixed = setup_.settings;
        return [this, search = setup_.centred_on(request.present)](ProcedureRig& rig) {
            const auto read = [&](const calibration::Position& at) {
                return rig.read(rig.step_with({{setup_.axes[0], at[0].si()}, {setup_.axes[1], at[1].si()}}),
                                *setup_.meter);
            };
            rig.keep({calibration::peak_fibre(search, read)});
        };
    }

private:
    FibreSetup setup_;
};

std::optional<Dependence> dependence_of(const std::string& kind, const BenchFacts&) {
    return kind == "fibre" ? std::optional(Dependence{.only = {"/fibre"}}) : std::nullopt;
}

}  // namespace

ExperimentKind fibre_kind() {
    return {.section = "fibre",
            .make = make_experiment<Fibre>,
            .harmless = below("/fibre", {"reach", "spot"}),
            .dependence = dependence_of};
}

}  // namespace lightbench::daemon
