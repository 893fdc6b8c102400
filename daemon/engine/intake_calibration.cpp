// Chooses the procedures that a request to calibrate needs, and queues them as a run.
#include <algorithm>

#include "daemon/engine/calibrations.hpp"
#include "daemon/engine/chip_rig.hpp"
#include "daemon/engine/intake.hpp"

namespace lightbench::daemon {
namespace {

bool is_due(const calibration::Procedure& procedure, const calibration::Brief& brief) {
    return std::ranges::any_of(procedure.subjects(brief),
                               [&](const calibration::Subject& subject) { return !brief.records.contains(subject); });
}

/// A chip has one procedure. `all` asks for it if any of its records is missing or stale.
bool is_wanted(const ChipSetup& setup, const std::string& name, const std::vector<Length>& wavelengths,
               const store::Store& store) {
    if (name != "all" && name != "ports") {
        throw Error(Cause::not_found, "a bench with a chip has no calibration '" + name + "'",
                    suggest(name, std::vector<std::string>{"all", "fibre", "ports"}));
    }
    if (!wavelengths.empty())
        throw Error(Cause::bad_input, "a chip is calibrated over the laser's whole range", "Leave out --wavelength");
    store::Reader reader(store.folder());
    const calibration::Records records = records_in_force(reader, setup.conditions());
    const auto is_missing = [&](const auto& task) { return !records.contains({calibration::ports_kind, task.first}); };
    return name == "ports" || !records.contains({calibration::reference_kind, ""}) ||
           std::ranges::any_of(setup.chip.tasks, is_missing);
}

}  // namespace

std::shared_ptr<Plan> Intake::calibration_plan() const {
    auto plan = std::make_shared<Plan>(with_.bench);
    plan->fixed = with_.bench.optical_path().calibration_settings;
    plan->detectors = {with_.bench.path->camera};
    return plan;
}

calibration::Conditions Intake::conditions() const {
    if (with_.bench.file.root.find("chip")) return ChipSetup(with_.bench).conditions();
    return conditions_for(*calibration_plan(), present());
}

store::RunId Intake::calibrate(const std::string& name, std::vector<Length> wavelengths, const std::string& client) {
    const Duration asked = monotonic_now();
    // These need no `optics`. `make` gives the records, on the procedure's thread.
    using Make = std::function<std::vector<calibration::Record>(calibration::Rig&, const std::shared_ptr<Order>&)>;
    const auto start = [&](const Settings& fixed, Instrument* camera, const Make& make) {
        const auto plan = std::make_shared<Plan>(with_.bench);
        plan->name = "calibrate " + name;
        plan->fixed = fixed;
        if (camera != nullptr) plan->detectors = {camera};
        const auto order = std::make_shared<Order>(Order{
            .client = client, .plan = plan, .asked = asked, .feed = std::make_shared<Feed>(with_.loop.executor(), 0)});
        const std::lock_guard lock(mutex_);
        store_run(*order, "calibration", 0);
        order->procedure = [&store = with_.store, weak = std::weak_ptr(order), make](calibration::Rig& rig) {
            const auto own = weak.lock();
            std::vector<calibration::Record> records = make(rig, own);
            store.add_calibrations(records, own->run);
        };
        engine_.enqueue(order);
        return order->run;
    };
    if (name == "fibre") {
        const FibreSetup setup(with_.bench);
        return start(setup.settings, nullptr, [fibre = setup.centred_on(present())](auto& rig, const auto&) {
            return std::vector{calibration::peak_fibre(fibre, rig)};
        });
    }
    if (with_.bench.file.root.find("chip")) {
        const ChipSetup setup(with_.bench);
        if (!is_wanted(setup, name, wavelengths, with_.store)) return 0;
        present();
        return start({}, setup.camera, [with = with_, setup, &twin = twin_](auto&, const auto& order) {
            FeedChipRig rig(with, order, setup);
            return calibration::calibrate_ports(setup.chip, rig, twin);
        });
    }
    const auto plan = calibration_plan();
    plan->name = "calibrate " + name;
    const OpticalPath& path = *with_.bench.path;
    for (const Length line : wavelengths) {
        if (path.wavelength != nullptr) path.wavelength->check(line.si());
    }
    if (wavelengths.empty()) wavelengths = path.calibration_wavelengths;
    if (wavelengths.empty())
        throw Error(Cause::bad_input, "no wavelength is given to calibrate for", "Add --wavelength");
    store::Reader reader(with_.store.folder());
    const calibration::Conditions now = conditions();
    const auto brief = std::make_shared<calibration::Brief>(
        calibration::Brief{path.optics, now, records_in_force(reader, now), std::move(wavelengths), twin_});

    std::vector<std::string> names{"all", "fibre"};
    std::vector<const calibration::Procedure*> chosen;
    for (const calibration::Procedure& procedure : calibration::all_procedures()) {
        names.push_back(procedure.name);
        const bool usual = !path.usual_procedures || std::ranges::count(*path.usual_procedures, procedure.name) > 0;
        if (name == procedure.name || (name == "all" && usual && is_due(procedure, *brief))) {
            chosen.push_back(&procedure);
        }
    }
    if (std::ranges::count(names, name) == 0)
        throw Error(Cause::not_found, "there is no calibration '" + name + "'", suggest(name, names));
    if (chosen.empty()) return 0;

    const auto order = std::make_shared<Order>(Order{.client = client,
                                                     .plan = plan,
                                                     .records = brief->records,
                                                     .asked = asked,
                                                     .feed = std::make_shared<Feed>(with_.loop.executor(), 0)});
    const std::lock_guard lock(mutex_);
    store_run(*order, "calibration", 0);
    order->procedure = [&store = with_.store, run = order->run, &records = order->records, brief, chosen,
                        name](calibration::Rig& rig) {
        for (const calibration::Procedure* procedure : chosen) {
            // An earlier one may have made its records.
            if (name == "all" && !is_due(*procedure, *brief)) continue;
            std::vector<calibration::Record> made = procedure->run(*brief, rig);
            store.add_calibrations(made, run);
            for (const calibration::Record& record : made)
                brief->records[record.subject] = std::make_shared<calibration::Record>(record);
            records = brief->records;
        }
    };
    engine_.enqueue(order);
    return order->run;
}

}  // namespace lightbench::daemon
