// Turns a plan, new or stored, into an order, and refuses one that the bench or its calibrations cannot serve.
#include <fmt/format.h>

#include <algorithm>

#include "calibration/chip/chip.hpp"
#include "daemon/engine/baseline.hpp"
#include "daemon/engine/calibrations.hpp"
#include "daemon/engine/intake.hpp"

namespace lightbench::daemon {
namespace {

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
void adopt(Order& order, calibration::Records records, const calibration::Conditions& now) {
    const auto plan = std::make_shared<Plan>(*order.plan);
    order.records = plan->records = std::move(records);
    if (plan->bench.path && (plan->compare || plan->classify)) plan->calibrated_gain = now.at("camera.gain");
    order.plan = plan;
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
    calibration::Conditions now;
    if (with_.bench.path || classify) {
        now = conditions_for(*order.plan, settings);
        calibration::Records records = records_in_force(reader, now, order.plan->compare || classify);
        if (classify && !classify->calibrated)
            std::erase_if(records, [](const auto& entry) {
                return !calibration::is_of_camera(entry.first) && entry.first.kind != calibration::couplers_kind;
            });
        adopt(order, std::move(records), now);
    }
    const Plan& plan = *order.plan;
    Forecast forecast;
    if (!adaptive) forecast = rehearse(plan, settings);
    add_warnings(forecast, plan, with_.store.folder());
    if (classify) {
        yaml::Node::parse(*plan.source)["classify"].blame([&] {
            start_classifying(order);
            if (!adaptive) check_samples(order, std::bind_front(for_each_sample, std::cref(plan)), now);
        });
    }
    if (!plan.compare) return forecast;
    try {
        start_comparing(order);
        if (!adaptive) check_scenes(order, scenes_of(plan), now);
    } catch (const Error& error) {
        throw error.at(yaml::Node::parse(*plan.source)["compare"].place());
    }
    return forecast;
}

Forecast Intake::check(const File& plan) const {
    Order order{.plan = std::make_shared<Plan>(plan, with_.bench, false)};
    return prepare(order, false);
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
    if (with_.bench.path || plan->classify) {
        const calibration::Conditions now = conditions_for(*plan, order->baseline.empty() ? settings : order->baseline);
        adopt(*order, records_of_run(reader, run.id, now), now);
    }
    if (adaptive) {
        order->feed = std::make_shared<Feed>(with_.loop.executor(), plan->interleaving.locate(run.points).first);
        order->last_request = last_request(reader, run, *order->plan);
    } else {
        rehearse(*order->plan, settings, run.points);
    }
    if (plan->compare) start_comparing(*order);
    if (plan->classify) start_classifying(*order);
    return order;
}

}  // namespace lightbench::daemon
