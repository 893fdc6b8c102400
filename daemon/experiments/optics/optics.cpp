#include "daemon/experiments/optics/optics.hpp"

#include <algorithm>

#include "calibration/adjustments.hpp"
#include "calibration/camera_region.hpp"
#include "calibration/procedures/find/find.hpp"
#include "daemon/experiments/optics/optics_file.hpp"
#include "daemon/experiments/optics/shot_rig.hpp"
#include "daemon/plan/steps.hpp"

namespace lightbench::daemon {
namespace {

using Role = Parameter::Role;

/// Applies the calibrated alignment, frame lag and powers to each step.
class Corrections final : public PlanPart {
public:
    Corrections(const OpticalPath& path, const Plan& plan, bool equal_power)
        : path_(path), plan_(plan), equal_power_(equal_power) {}

    std::optional<bool> uses(const calibration::Subject& subject) const override {
        return calibration::adjusts_the_bench(subject) ? std::optional(true) : std::nullopt;
    }

    void adjust(Step& step) const override {
        const calibration::Records& records = plan_.records;
        if (records.empty() && !equal_power_) return;
        path_.add_trim(step.settings, records);
        step.lagging = path_.camera;
        step.lag = calibration::frame_lag(records);
        const Value* lines = find_value(step.settings, path_.wavelength);
        if (!equal_power_ || lines == nullptr) return;
        std::vector<double> amplitudes = numbers_in(*lines);
        for (double& value : amplitudes)
            value = calibration::amplitude_for_equal_power(records, Length::from_si(value)).si() *
                    path_.amplitude->range.high;
        assign(step.settings, {path_.amplitude, value_of(amplitudes)});
    }

    /// Only an ordinary point has a direction among its results, so that a mean by direction takes in no other.
    void describe(const Step& step, Observation& observation) const override {
        if (step.kind != PointKind::measure && find_value(step.settings, path_.direction) != nullptr)
            observation.put({path_.direction->name}, {});
    }

private:
    const OpticalPath& path_;
    const Plan& plan_;
    bool equal_power_;
};

bool is_due(const calibration::Procedure& procedure, const calibration::Context& context) {
    return std::ranges::any_of(procedure.subjects(context),
                               [&](const calibration::Subject& subject) { return !context.records.contains(subject); });
}

/// Whether `lightbench calibrate asked` takes this procedure, once it has come to it.
bool is_wanted(const calibration::Procedure& procedure, const std::string& asked, const calibration::Context& context) {
    return asked == procedure.name ||
           (is_due(procedure, context) && (asked == "all" || calibration::follows_find(procedure, context.records)));
}

std::optional<Dependence> dependence_of(const std::string& kind, const BenchFacts& facts) {
    // Each kind of record is named after the procedure that makes it.
    if (std::ranges::count(calibration::all_procedures(), kind, &calibration::Procedure::name) == 0)
        return std::nullopt;
    const auto is_among = [&](const std::set<std::string>& kinds) { return kinds.contains(kind); };
    if (is_among({"lag", "dark", "gain", "flat"})) return Dependence{.only = {"/optics/camera"}};
    Dependence dependence{.named_by_record = {"/optics/primaries"}};
    if (is_among({"colour", "power", "tuning", "polarizer"})) {
        dependence.harmless = below(
            "/optics", {"bandwidth", "sampling", "stages", "wafer", "layers", "projector", "diffuser", "follows"});
    } else {
        dependence.harmless = below("/optics", {"meter", "spectrometer", "spectrometer_error", "line_filters",
                                                "line_filter_error", "polarizer", "diffuser"});
        dependence.keys_of_choices = {"/selectors/*/*/image"};
        const auto object = facts.find("/optics/calibration/object");
        dependence.mounting = below("/selectors", {"direction/", "device/in/", "device/out/", "task/"});
        if (object != facts.end()) dependence.mounting.push_back("/selectors/object/" + object->second + "/");
    }
    dependence.only = {"/optics"};
    return dependence;
}

}  // namespace

OpticsExperiment::OpticsExperiment(const Bench& bench)
    : path(bench.file.root, bench.catalog, bench.instruments()),
      catalog_(bench.catalog),
      gain_(catalog_.find(path.camera, Role::gain)) {}

void OpticsExperiment::add_defaults(Plan& plan) const {
    if (path.wavelength == nullptr) plan.fixed_line = path.fixed_wavelength;
    if (path.stage_approach == Length()) return;
    for (const Parameter* stage : path.stages) {
        if (stage != nullptr) plan.approach[stage] = path.stage_approach.si();
    }
    for (const Parameter* stage : path.wafer_stages) plan.approach[stage] = path.stage_approach.si();
}

std::shared_ptr<PlanPart> OpticsExperiment::join(Plan& plan, const yaml::Node& file) const {
    add_defaults(plan);
    const bool equal_power = file.get("equal_power", false);
    if (equal_power && (path.amplitude == nullptr || plan.names(path.amplitude))) {
        file["equal_power"].fail("equal power sets the amplitudes of the filter in the bench's 'optics'",
                                 "Name such a filter there, and leave its amplitude out of the plan");
    }
    return std::make_shared<Corrections>(path, plan, equal_power);
}

calibration::Conditions OpticsExperiment::identity() const {
    calibration::Conditions designs{*path.conditions.find("design")};
    for (const calibration::TaskOptics& task : path.optics.tasks)
        designs.insert(*path.conditions.find(calibration::task_condition(task.name)));
    return designs;
}

calibration::Conditions OpticsExperiment::conditions(const Settings& settings) const {
    calibration::Conditions all = path.conditions;
    if (const Value* gain = find_value(settings, gain_)) all["camera.gain"] = gain_->format(*gain);
    return all;
}

/// A run that began with thin reliefs goes on with them, whatever its design's default has become.
void OpticsExperiment::restate(calibration::Conditions& now, const calibration::Conditions& then) const {
    now = under(relief_model_in(then), std::move(now));
}

void OpticsExperiment::place_tied_axes(Plan& plan) const {
    if (path.ties.empty()) return;
    const Settings first = catalog_.expanded(settings_at(plan, Sweep::Coordinates(plan.sweep.entries().size())));
    for (const Tie& tie : path.ties) {
        if (find_value(first, tie.axis) == nullptr) plan.set_by_default(tie.axis, tie.at);
    }
}

calibration::Optics OpticsExperiment::hold_calibrated(Plan& plan, const RunStart& run) const {
    if (plan.names(gain_) && find_value(catalog_.expanded(plan.fixed), gain_) == nullptr)
        throw Error(Cause::calibration, "calibrations hold for one gain, and the plan sweeps it",
                    "Make a run for each gain");
    if (const std::string& gain = run.conditions.at("camera.gain"); !gain.empty()) plan.calibrated_values[gain_] = gain;
    calibration::Optics optics =
        run.resumed != nullptr ? under(relief_model_in(run.resumed->bench), path.optics) : path.optics;
    optics.sensor = calibration::region_of(optics.sensor, plan.records);
    plan.crop(*path.camera, optics.sensor);
    return optics;
}

std::vector<std::string> OpticsExperiment::procedures() const {
    std::vector<std::string> names{"all"};
    for (const calibration::Procedure& procedure : calibration::all_procedures()) names.push_back(procedure.name);
    return names;
}

Procedure OpticsExperiment::prepare(const CalibrationRequest& request, Plan& plan) const {
    for (const Length line : request.wavelengths) {
        if (path.wavelength != nullptr) path.wavelength->check(line.si());
    }
    const calibration::Context first{path.optics, request.conditions, request.records,
                                     request.wavelengths.empty() ? path.calibration_wavelengths : request.wavelengths,
                                     request.twin};
    if (first.wavelengths.empty())
        throw Error(Cause::bad_input, "no wavelength is given to calibrate for", "Add --wavelength");
    const bool is_all = request.name == "all";
    std::vector<const calibration::Procedure*> chosen;
    for (const calibration::Procedure& procedure : calibration::all_procedures()) {
        const bool usual = !path.usual_procedures || std::ranges::count(*path.usual_procedures, procedure.name) > 0;
        if (request.name == procedure.name || (usual && (is_all || request.name == "find")))
            chosen.push_back(&procedure);
    }
    if (std::ranges::none_of(chosen, [&](const auto* each) { return is_wanted(*each, request.name, first); }))
        return {};

    add_defaults(plan);
    plan.measure(plan.bench.detector(*path.camera));
    plan.records = request.records;
    if (const std::string& gain = request.conditions.at("camera.gain"); !gain.empty())
        plan.calibrated_values[gain_] = gain;
    const calibration::Procedure* find =
        &*std::ranges::find(calibration::all_procedures(), "find", &calibration::Procedure::name);
    if (chosen.front() != find || !is_wanted(*find, request.name, first))
        plan.crop(*path.camera, calibration::region_of(path.optics.sensor, request.records));
    return [this, first, chosen, find, name = request.name](ProcedureRig& rig) {
        calibration::Context latest = first;
        for (const calibration::Procedure* procedure : chosen) {
            // An earlier one may have made its records, or made them stale.
            if (!is_wanted(*procedure, name, latest)) continue;
            const SensorFormat& whole = path.optics.sensor;
            latest.optics.sensor = procedure == find ? whole : calibration::region_of(whole, latest.records);
            ShotRig shots(rig, path, latest.optics.sensor);
            rig.keep(procedure->run(latest, shots));
            if (procedure == find) {
                latest.conditions = calibration::after_finding(rig.records(), std::move(latest.conditions));
                rig.drop_stale(latest.conditions);
            }
            latest.records = rig.records();
        }
    };
}

bool OpticsExperiment::is_correction(const calibration::Subject& subject) const {
    return calibration::adjusts_the_bench(subject);
}

Task<Settings> OpticsExperiment::corrected_positions(Settings given, calibration::Records records) const {
    Settings choices;
    for (const Parameter* selector : std::array{path.object, path.direction, path.device, path.task}) {
        if (selector == nullptr) continue;
        const Value* chosen = find_value(given, selector);
        Value choice = chosen != nullptr ? *chosen : co_await selector->read();
        if (choice != Value()) choices.push_back({selector, std::move(choice)});
    }
    Settings positions = catalog_.expanded(std::move(choices));
    path.add_trim(positions, records);
    co_return positions;
}

std::map<const Parameter*, double> OpticsExperiment::shifts(const calibration::Records& records) const {
    const calibration::Trim trim = calibration::trim_for(path.optics, records, {});
    std::map<const Parameter*, double> shifts;
    for (std::size_t stage = 0; stage < trim.size(); ++stage) {
        if (path.stages[stage] != nullptr) shifts[path.stages[stage]] = trim[stage].si();
    }
    return shifts;
}

int OpticsExperiment::frame_lag(const Instrument& camera, const calibration::Records& records) const {
    return &camera == path.camera ? calibration::frame_lag(records) : 0;
}

const OpticsExperiment& optics_of(const Bench& bench) {
    if (const auto* optics = bench.experiment<OpticsExperiment>()) return *optics;
    throw Error(Cause::bad_input, "the bench file has no 'optics' section",
                "Add one that names the design and the camera");
}

std::vector<std::string> warnings_of_unlit_gates(const Plan& plan) {
    std::vector<std::string> warnings;
    for (const Parameter& gate : plan.bench.catalog.all()) {
        if (gate.role == Role::gate && !gate.instrument->options().find("follows") && !plan.names(&gate))
            warnings.push_back("the plan does not turn " + gate.name + " on");
    }
    return warnings;
}

ExperimentKind optics_kind() {
    // Designs are compared by their digests, which cover the files that they name. The rest only refuses, or says
    // which records are made and how far a search looks.
    Patterns harmless = below(
        "/optics", {"design", "ignore", "calibration/all", "calibration/wavelengths", "layer_reach", "find_reach"});
    harmless.emplace_back("/selectors/*/*/design");
    return {.section = "optics",
            .make = make_experiment<OpticsExperiment>,
            .plan_keys = {"equal_power"},
            .choice_keys = {"image", "design"},
            .corrected_selectors = {"object", "direction", "device", "task"},
            .harmless = harmless,
            .dependence = dependence_of};
}

}  // namespace lightbench::daemon
