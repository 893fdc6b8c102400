// Chooses the procedures that a request to calibrate needs, and queues them as a run.
#include <algorithm>

#include "daemon/bench/loaded_files.hpp"
#include "daemon/engine/calibrations.hpp"
#include "daemon/engine/chip_rig.hpp"
#include "daemon/engine/intake.hpp"

namespace lightbench::daemon {
namespace {

bool is_due(const calibration::Procedure& procedure, const calibration::Brief& brief) {
    return std::ranges::any_of(procedure.subjects(brief),
                               [&](const calibration::Subject& subject) { return !brief.records.contains(subject); });
}

bool is_due(const calibration::Chip& chip, const calibration::Records& records) {
    const auto is_missing = [&](const auto& task) { return !records.contains({calibration::ports_kind, task.first}); };
    return !records.contains({calibration::reference_kind, ""}) || std::ranges::any_of(chip.tasks, is_missing);
}

Plan plan_for_optics(const Bench& bench) {
    Plan plan(bench);
    plan.fixed = bench.optical_path().calibration_settings;
    return plan;
}

}  // namespace

std::vector<std::string> calibrations_of(const Bench& bench) {
    std::vector<std::string> names;
    if (bench.chip) names = {"all", "ports"};
    if (bench.path) {
        names = {"all"};
        for (const calibration::Procedure& procedure : calibration::all_procedures()) names.push_back(procedure.name);
    }
    if (bench.fibre) names.emplace_back("fibre");
    return names;
}

calibration::Conditions Intake::conditions() const {
    require_unchanged_files(with_.bench.file);
    return with_.bench.chip ? with_.bench.conditions() : conditions_for(plan_for_optics(with_.bench), present());
}

void Intake::prepare_fibre(Order& order, Plan& plan) const {
    if (!with_.bench.fibre)
        throw Error(Cause::bad_input, "the bench file has no 'fibre' section", "Add one that names its axes and meter");
    plan.fixed = with_.bench.fibre->settings;
    order.procedure = [fibre = with_.bench.fibre->centred_on(present())](FeedRig& rig) {
        rig.keep({calibration::peak_fibre(fibre, rig)});
    };
}

void Intake::prepare_chip(Order& order, Plan& plan, bool only_if_due) const {
    const ChipSetup& setup = *with_.bench.chip;
    store::Reader reader(with_.store.folder());
    if (only_if_due && !is_due(setup.chip, sound_records_in_force(reader, conditions()))) return;
    present();  // Refuses a bench that does not answer.
    if (setup.camera != nullptr) plan.detectors = {setup.camera};
    order.procedure = [&bench = with_.bench, &twin = twin_](FeedRig& feed) {
        FeedChipRig rig(feed, bench);
        feed.keep(calibration::calibrate_ports(bench.chip->chip, rig, twin));
    };
}

void Intake::prepare_optics(Order& order, Plan& plan, const std::string& name, std::vector<Length> wavelengths) const {
    const OpticalPath& path = with_.bench.optical_path();
    for (const Length line : wavelengths) {
        if (path.wavelength != nullptr) path.wavelength->check(line.si());
    }
    if (wavelengths.empty()) wavelengths = path.calibration_wavelengths;
    if (wavelengths.empty())
        throw Error(Cause::bad_input, "no wavelength is given to calibrate for", "Add --wavelength");

    store::Reader reader(with_.store.folder());
    const calibration::Conditions now = conditions();
    order.records = sound_records_in_force(reader, now);
    const calibration::Brief brief{path.optics, now, order.records, std::move(wavelengths), twin_};
    std::vector<const calibration::Procedure*> chosen;
    for (const calibration::Procedure& procedure : calibration::all_procedures()) {
        const bool usual = !path.usual_procedures || std::ranges::count(*path.usual_procedures, procedure.name) > 0;
        if (name == procedure.name || (name == "all" && usual && is_due(procedure, brief)))
            chosen.push_back(&procedure);
    }
    if (chosen.empty()) return;

    plan.fixed = path.calibration_settings;
    plan.detectors = {path.camera};
    plan.calibrated_gain = now.at("camera.gain");
    order.procedure = [first = brief, chosen, only_if_due = name == "all"](FeedRig& rig) {
        calibration::Brief latest = first;
        for (const calibration::Procedure* procedure : chosen) {
            // An earlier one may have made its records.
            if (only_if_due && !is_due(*procedure, latest)) continue;
            rig.keep(procedure->run(latest, rig));
            latest.records = rig.records();
        }
    };
}

store::RunId Intake::calibrate(const std::string& name, std::vector<Length> wavelengths, const Caller& caller) {
    const Duration asked = monotonic_now();
    const Bench& bench = with_.bench;
    require_unchanged_files(bench.file);
    const auto plan = std::make_shared<Plan>(bench);
    plan->name = "calibrate " + name;
    const auto order = std::make_shared<Order>(Order{
        .client = caller.name, .plan = plan, .asked = asked, .feed = std::make_shared<Feed>(with_.loop.executor(), 0)});

    const std::vector<std::string> names = calibrations_of(bench);
    if (name == "fibre") {
        prepare_fibre(*order, *plan);
    } else if ((bench.chip || bench.path) && std::ranges::count(names, name) == 0) {
        throw Error(Cause::not_found, "this bench has no calibration '" + name + "'", suggest(name, names));
    } else if (bench.chip) {
        if (!wavelengths.empty())
            throw Error(Cause::bad_input, "a chip is calibrated over the laser's whole range",
                        "Leave out --wavelength");
        prepare_chip(*order, *plan, name == "all");
    } else {
        prepare_optics(*order, *plan, name, std::move(wavelengths));
    }
    if (!order->procedure) return 0;

    const std::lock_guard lock(mutex_);
    admit(caller);
    store_run(*order, "calibration", 0);
    engine_.enqueue(order);
    return order->run;
}

}  // namespace lightbench::daemon
