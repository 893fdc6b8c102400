// A chip whose couplers a projector lights, and whose ports a fibre visits within each point.
#include <algorithm>

#include "daemon/experiments/chip/chip_rig.hpp"
#include "daemon/experiments/chip/port_classifier.hpp"
#include "daemon/experiments/chip/port_report.hpp"
#include "daemon/experiments/classifier/classifying.hpp"

namespace lightbench::daemon {
namespace {

bool is_on(const Settings& settings, const Parameter* gate) {
    const Value* value = find_value(settings, gate);
    return value != nullptr && *value == on;
}

class PortClassifying final : public Classifying {
public:
    PortClassifying(const ChipSetup& setup, Plan& plan, const yaml::Node& file)
        : Classifying(plan, file, meter_of(setup, plan.bench)), setup_(setup), meter_(meter_of(setup, plan.bench)) {}

    /// Without its couplers aligned, no light would enter the chip at all.
    std::optional<bool> uses(const calibration::Subject& subject) const override {
        return subject.kind == calibration::couplers_kind ? true : Classifying::uses(subject);
    }

    void adjust(Step& step) const override {
        align(step.settings);
        if (step.kind != PointKind::measure) return;
        const auto& [x, y] = setup_.fibre.axes;
        if (find_value(step.settings, x) != nullptr || find_value(step.settings, y) != nullptr)
            throw Error(Cause::bad_input, "classifying moves the fibre itself", "Leave its axes out of the plan");
        const std::string task = task_in(step.settings);
        const auto* found = calibration::find(plan().records, {calibration::ports_kind, task});
        step.visiting = &meter_;
        for (const calibration::Port& port : setup_.chip.tasks.at(task).ports) {
            step.visits.push_back({port.name,
                                   {{x, found != nullptr ? found->values.at(port.name + ".x") : port.at[0].si()},
                                    {y, found != nullptr ? found->values.at(port.name + ".y") : port.at[1].si()}}});
        }
    }

protected:
    std::shared_ptr<const calibration::Classifier> make_classifier(const RunStart& run) override {
        return calibration::make_port_classifier(setup_.chip.tasks, plan().records, run.twin);
    }

    void add_light(const Settings& settings, calibration::Sample& sample) const override {
        const bool pulsed = is_on(settings, setup_.pulses);
        if (pulsed == is_on(settings, setup_.emission)) {
            throw Error(
                Cause::bad_input, "classifying needs one light on",
                "Turn on " + setup_.emission->name + (setup_.pulses != nullptr ? " or " + setup_.pulses->name : ""));
        }
        if (pulsed) {
            sample.wavelength = setup_.chip.pulses.value().wavelength;
            sample.bandwidth = setup_.chip.pulses.value().bandwidth;
            return;
        }
        const auto* line = std::get_if<double>(find_value(settings, setup_.wavelength));
        if (line == nullptr)
            throw Error(Cause::bad_input, "classifying needs one " + setup_.wavelength->name, "Set it or sweep it");
        sample.wavelength = Length::from_si(*line);
        sample.source_power = Power::from_si(std::get<double>(*find_value(settings, setup_.power)));
    }

private:
    static const Detector& meter_of(const ChipSetup& setup, const Bench& bench) {
        return **std::ranges::find(bench.detectors, setup.fibre.meter->name, &Detector::name);
    }

    void align(Settings& settings) const {
        const auto by_default = [&](const Parameter* parameter, double value) {
            if (parameter != nullptr && find_value(settings, parameter) == nullptr)
                settings.push_back({parameter, value});
        };
        by_default(setup_.power, setup_.chip.laser_power.si());
        if (is_on(settings, setup_.pulses))
            by_default(setup_.meter_wavelength, setup_.chip.pulses.value().wavelength.si());
        const auto* couplers = calibration::find(plan().records, {calibration::couplers_kind, task_in(settings)});
        if (couplers == nullptr) return;
        assign(settings, {setup_.stage[0], couplers->values.at("x")});
        assign(settings, {setup_.stage[1], couplers->values.at("y")});
    }

    const ChipSetup& setup_;
    const Detector& meter_;
};

class Chip final : public Experiment {
public:
    explicit Chip(const Bench& bench) : setup_(bench) {}

    std::shared_ptr<PlanPart> join(Plan& plan, const yaml::Node& file) const override {
        return asks_for(file.find("classify")) ? std::make_shared<PortClassifying>(setup_, plan, file) : nullptr;
    }

    bool reserves(const std::string& name) const override { return is_class_result(name); }
    calibration::Conditions identity() const override { return setup_.conditions(); }
    calibration::Conditions conditions(const Settings&) const override { return setup_.conditions(); }
    std::vector<std::string> procedures() const override { return {"all", "ports"}; }

    Procedure prepare(const CalibrationRequest& request, Plan& plan) const override {
        if (!request.wavelengths.empty())
            throw Error(Cause::bad_input, "a chip is calibrated over the laser's whole range",
                        "Leave out --wavelength");
        const auto has_ports = [&](const auto& task) {
            return request.records.contains({calibration::ports_kind, task.first});
        };
        if (request.name == "all" && request.records.contains({calibration::reference_kind, ""}) &&
            std::ranges::all_of(setup_.chip.tasks, has_ports))
            return {};
        if (setup_.camera != nullptr) plan.measure(plan.bench.detector(*setup_.camera));
        return [this, &twin = request.twin](ProcedureRig& rig) {
            ChipShotRig shots(rig, setup_);
            rig.keep(calibration::calibrate_ports(setup_.chip, shots, twin));
        };
    }

private:
    ChipSetup setup_;
};

std::optional<Dependence> dependence_of(const std::string& kind, const BenchFacts&) {
    if (kind != calibration::reference_kind && kind != calibration::couplers_kind && kind != calibration::ports_kind)
        return std::nullopt;
    return Dependence{.named_by_record = below("/chip", {"ports", "reference"}), .mounting = {"/selectors/task/"}};
}

bool reprocess(exchange::Reprocessing& reprocessing) {
    if (!reprocessing.has("sample") || !reprocessing.bench().find("chip")) return false;
    auto structures = structures_in(reprocessing.bench());
    if (const auto other = prepare_reclassifying(reprocessing)) {
        std::erase_if(structures, [&](const auto& entry) {
            const twin::Design& own = entry.second.design;
            return !other->slab || other->input.pixels != own.input.pixels || other->output.pixels != own.output.pixels;
        });
        for (auto& [task, structure] : structures) structure.design = *other;
        if (structures.empty())
            throw Error(Cause::bad_input, "the design is not a slab with the couplers and ports of any task",
                        "Name one that is");
    }
    exchange::DerivedRun& derived = reprocessing.derived;
    derived.analyses.push_back(make_classification(
        calibration::make_port_classifier(std::move(structures), derived.records, reprocessing.twin), "", false));
    return true;
}

}  // namespace

ExperimentKind chip_kind() {
    return {.section = "chip",
            .make = make_experiment<Chip>,
            .plan_keys = {"classify"},
            .choice_keys = {"design"},
            .corrected_selectors = {"task"},
            .harmless = {"/selectors/*/*/design"},
            .dependence = dependence_of,
            .reprocess = reprocess,
            .report = report::report_ports};
}

}  // namespace lightbench::daemon
