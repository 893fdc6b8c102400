#include "daemon/engine/intake.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "daemon/engine/baseline.hpp"
#include "daemon/engine/calibrations.hpp"
#include "daemon/engine/chip_rig.hpp"

namespace lightbench::daemon {
namespace {

using store::Status;

void require_same_bench(const store::Run& run, const Bench& bench) {
    const auto now = bench.identity();
    for (const auto& [name, then] : run.bench) {
        const auto found = now.find(name);
        if (name.ends_with(".firmware") || (found != now.end() && found->second == then)) continue;
        throw Error(Cause::bad_input,
                    fmt::format("this is not the bench of run {}: {} was '{}' and is {}", run.id, name, then,
                                found == now.end() ? "gone" : "'" + found->second + "'"),
                    "Resume it on the bench in " + run.bench_path + " as it was, or start a new run");
    }
}

/// The records become the run's, and its plan follows them.
void adopt(Order& order, calibration::Records records) {
    const auto plan = std::make_shared<Plan>(*order.plan);
    order.records = plan->records = std::move(records);
    order.plan = plan;
}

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

void add_warnings(Forecast& forecast, const Plan& plan, const std::filesystem::path& folder) {
    const auto room = DataSize::from_si(static_cast<double>(std::filesystem::space(folder).available));
    if (forecast.disk > room) {
        forecast.warnings.push_back(
            fmt::format("the run needs about {:.0f} MB and the disk has {:.0f} MB: it will stop there, "
                        "until you make room and resume it",
                        forecast.disk / 1_MB, room / 1_MB));
    }
    if (plan.classify && !plan.classify->calibrated)
        forecast.warnings.emplace_back("the plan classifies without calibration, as if the bench were as drawn");
    const auto is_gate = [](const Parameter& parameter) {
        return parameter.role == Parameter::Role::gate && !parameter.instrument->options().find("follows");
    };
    for (const Parameter& gate : plan.bench.catalog.all()) {
        if ((plan.compare || (plan.classify && plan.bench.path)) && is_gate(gate) && !plan.names(&gate))
            forecast.warnings.push_back("the plan does not turn " + gate.name + " on");
    }
}

}  // namespace

Settings Intake::present() const {
    with_.loop.wait(connect_all(with_.bench.instruments()));
    return with_.loop.wait(with_.bench.snapshot());
}

void Intake::start_comparing(Order& order) const {
    const OpticalPath& path = with_.bench.optical_path();
    order.comparing = {path.camera->name(), std::make_shared<calibration::Comparer>(path.optics, order.records, twin_)};
}

void Intake::start_classifying(Order& order) const {
    ClassifierSource source{with_.bench.file.root};
    const Instrument& detector = order.plan->classify.value().readout->detector();
    if (detector.parts().camera != nullptr) source.cameras[detector.name()] = detector.parts().camera->format();
    // It opens the bench's files again, and those are not thread-safe.
    static std::mutex reading;
    const std::lock_guard lock(reading);
    order.comparing = {.camera = detector.name(), .classifier = classifier_of(source, order.records, twin_)};
}

void Intake::check_samples(const Order& order, const std::function<void(const SampleVisitor&)>& for_each,
                           const calibration::Conditions& now) const {
    const calibration::Classifier& classifier = *order.comparing.value().classifier;
    std::set<calibration::Subject> needed;
    for_each([&](const calibration::Sample& sample) {
        const std::size_t before = needed.size();
        if (order.plan->classify.value().calibrated)
            std::ranges::move(classifier.needed_for(sample), std::inserter(needed, needed.end()));
        if (needed.size() > before) {
            store::Reader reader(with_.store.folder());
            require_all(reader, order.records, needed, now);
        }
        classifier.check(sample);
    });
}

void Intake::check_scenes(const Order& order, const std::vector<calibration::Scene>& scenes,
                          const calibration::Conditions& now) const {
    std::set<calibration::Subject> needed;
    for (const calibration::Scene& scene : scenes) {
        for (auto& subject : calibration::needed_for(with_.bench.path->optics, scene))
            needed.insert(std::move(subject));
    }
    store::Reader reader(with_.store.folder());
    require_all(reader, order.records, needed, now);
    for (const calibration::Scene& scene : scenes) order.comparing->comparer->check(scene);
}

Forecast Intake::prepare(Order& order, bool adaptive) const {
    const Settings settings = present();
    store::Reader reader(with_.store.folder());
    const std::optional<Classifying> classify = order.plan->classify;
    if (with_.bench.path || classify) {
        calibration::Records records =
            records_in_force(reader, conditions_for(*order.plan, settings), order.plan->compare || classify);
        if (classify && !classify->calibrated)
            std::erase_if(records, [](const auto& entry) {
                return !calibration::is_of_camera(entry.first) && entry.first.kind != calibration::couplers_kind;
            });
        adopt(order, std::move(records));
    }
    const Plan& plan = *order.plan;
    Forecast forecast;
    if (!adaptive) forecast = rehearse(plan, settings);
    add_warnings(forecast, plan, with_.store.folder());
    if (classify) {
        yaml::Node::parse(*plan.source)["classify"].blame([&] {
            start_classifying(order);
            if (!adaptive)
                check_samples(order, std::bind_front(for_each_sample, std::cref(plan)), conditions_for(plan, settings));
        });
    }
    if (!plan.compare) return forecast;
    try {
        start_comparing(order);
        if (!adaptive) check_scenes(order, scenes_of(plan), conditions_for(plan, settings));
    } catch (const Error& error) {
        throw error.at(yaml::Node::parse(*plan.source)["compare"].place());
    }
    return forecast;
}

Forecast Intake::check(const File& plan) const {
    Order order{.plan = std::make_shared<Plan>(plan, with_.bench, false)};
    return prepare(order, false);
}

void Intake::store_run(Order& order, const std::string& kind, std::int64_t planned_points) {
    with_.loop.call([&] { with_.control.admit(order.client); });
    const Plan& plan = *order.plan;
    const File& bench_file = with_.bench.file.root.source();
    store::Run run{.name = plan.name,
                   .kind = kind,
                   .planned_points = planned_points,
                   .is_virtual = !with_.bench.file.virtual_file.empty() ||
                                 std::ranges::any_of(plan.detectors, &Instrument::is_ideal),
                   .plan_path = plan.source ? plan.source->path() : "",
                   .bench_path = bench_file.path(),
                   .bench = with_.bench.identity(),
                   .tags = plan.tags};
    for (const Sweep::Entry& entry : plan.sweep.entries()) {
        store::SweepAxis& axis = run.axes.emplace_back(store::SweepAxis{{}, entry.size});
        for (const Series& series : entry.series) axis.names.push_back(series.parameter().name);
    }
    FileSet::Contents files = plan.source ? plan.source->set().contents() : FileSet::Contents();
    files.insert(bench_file.set().contents().begin(), bench_file.set().contents().end());
    std::vector<std::int64_t> used;
    used.reserve(order.records.size());
    for (const auto& entry : order.records) used.push_back(entry.second->id);
    order.run = with_.store.create_run(run, files, used);
    with_.store.log({order.run, order.client, "submit", run.plan_path});
    if (!plan.note.empty()) with_.store.log({order.run, order.client, "note", plan.note});
}

Accepted Intake::submit(const File& plan, const std::string& client, bool adaptive) {
    const auto order =
        std::make_shared<Order>(Order{.client = client, .plan = std::make_shared<Plan>(plan, with_.bench, adaptive)});
    Forecast forecast = prepare(*order, adaptive);
    if (adaptive) {
        order->feed = std::make_shared<Feed>(with_.loop.executor(), 0);
        order->last_request = order->plan->fixed;
    }
    const std::lock_guard lock(mutex_);
    store_run(*order, adaptive ? "adaptive" : "plan", forecast.points);
    engine_.enqueue(order);
    return {order->run, std::move(forecast)};
}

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
    // These need no `optics`. `make` gives the records, on the procedure's thread.
    using Make = std::function<std::vector<calibration::Record>(calibration::Rig&, const std::shared_ptr<Order>&)>;
    const auto start = [&](const Settings& fixed, Instrument* camera, const Make& make) {
        const auto plan = std::make_shared<Plan>(with_.bench);
        plan->name = "calibrate " + name;
        plan->fixed = fixed;
        if (camera != nullptr) plan->detectors = {camera};
        const auto order = std::make_shared<Order>(
            Order{.client = client, .plan = plan, .feed = std::make_shared<Feed>(with_.loop.executor(), 0)});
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

std::shared_ptr<Order> Intake::restore(const store::Run& run, const std::string& client) const {
    if (run.kind != "plan" && run.kind != "adaptive") {
        throw Error(Cause::bad_input, fmt::format("a run of the kind '{}' cannot be resumed", run.kind),
                    "Start it again");
    }
    require_same_bench(run, with_.bench);
    store::Reader reader(with_.store.folder());
    const bool adaptive = run.kind == "adaptive";
    const auto plan = std::make_shared<Plan>(reader.files(run.id).open(run.plan_path), with_.bench, adaptive);
    const auto order = std::make_shared<Order>(
        Order{run.id, client, plan, run.points, stored_baseline(reader, run.id, with_.bench.catalog)});
    const Settings settings = present();
    if (with_.bench.path || plan->classify)
        adopt(*order, records_of_run(reader, run.id,
                                     conditions_for(*plan, order->baseline.empty() ? settings : order->baseline)));
    if (adaptive) {
        order->feed = std::make_shared<Feed>(with_.loop.executor(), plan->interleaving.locate(run.points).first);
        order->last_request = plan->fixed;
        for (Assignment& setting : last_request(reader, run, with_.bench.catalog))
            assign(order->last_request, std::move(setting));
    } else {
        rehearse(*order->plan, settings, run.points);
    }
    if (plan->compare) start_comparing(*order);
    if (plan->classify) start_classifying(*order);
    return order;
}

void Intake::resume(store::RunId run, const std::string& client) {
    const std::lock_guard lock(mutex_);
    if (engine_.find(run)) return;
    store::Reader reader(with_.store.folder());
    const store::Run stored = reader.run(run);
    if (stored.status == Status::completed) return;
    with_.loop.call([&] { with_.control.admit(client); });
    const auto order = restore(stored, client);
    with_.store.log({run, client, "resume", ""});
    with_.store.set_status(run, Status::queued);
    with_.progress.touched(run);
    engine_.enqueue(order, true);
    if (!follow_on_) return;
    for (const store::Run& held : reader.runs({.status = "queued"})) {
        if (held.id == run || engine_.find(held.id) || reader.run(held.id).status != Status::queued) continue;
        try {
            engine_.enqueue(restore(held, client));
        } catch (const Error& error) {
            with_.store.set_status(held.id, Status::failed, error);
            with_.progress.touched(held.id);
        }
    }
}

std::shared_ptr<Order> Intake::adaptive_order(store::RunId run, const std::string& client) const {
    auto order = engine_.find(run);
    if (!order) throw why_stopped(with_.progress.view(store::Reader(with_.store.folder()).run(run)));
    if (!order->feed || order->procedure) throw Error(Cause::bad_input, fmt::format("run {} is not adaptive", run));
    if (order->client != client) throw Error(Cause::busy, fmt::format("run {} belongs to {}", run, order->client));
    return order;
}

std::pair<std::int64_t, std::int64_t> Intake::request(store::RunId run, const std::string& client,
                                                      const std::vector<Settings>& steps) {
    const std::lock_guard lock(mutex_);
    const auto order = adaptive_order(run, client);
    const Plan& plan = *order->plan;
    Settings settings = order->last_request;
    std::vector<Feed::Request> requests;
    std::vector<calibration::Sample> samples;
    std::vector<calibration::Scene> scenes;
    for (const Settings& changes : steps) {
        for (const Assignment& change : changes) assign(settings, change);
        requests.push_back({settings});
        const Step step = plan.make_step(StepKind::measure, settings);
        if (plan.classify) samples.push_back(plan.sample_of(step));
        if (!plan.compare) continue;
        scenes.push_back(with_.bench.path->scene(step.settings));
        if (plan.interleaving.reference_every > 0)
            scenes.push_back(with_.bench.path->scene(plan.make_step(StepKind::reference, settings).settings));
    }
    if (plan.compare) check_scenes(*order, scenes, with_.bench.path->conditions);
    if (plan.classify) {
        const auto for_each = [&](const SampleVisitor& visit) { std::ranges::for_each(samples, visit); };
        check_samples(*order, for_each, conditions_for(plan, {}));
    }
    order->last_request = std::move(settings);
    const std::int64_t first = with_.loop.call([&] { return order->feed->add(std::move(requests)); });
    return {plan.interleaving.points_for(first), plan.interleaving.points_for(first + std::ssize(steps))};
}

void Intake::finish(store::RunId run, const std::string& client) {
    const auto order = adaptive_order(run, client);
    with_.loop.call([&] { order->feed->close(); });
}

}  // namespace lightbench::daemon
