#include "daemon/engine/intake.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "daemon/engine/calibrations.hpp"

namespace lightbench::daemon {
namespace {

using store::Status;

}  // namespace

void Intake::admit(const Caller& caller) const {
    if (caller.has_gone()) throw Error(Cause::cancelled, "the client has gone");
    with_.loop.call([&] { with_.control.admit(caller.name); });
}

void Intake::store_run(Order& order, const std::string& kind, std::int64_t planned_points) {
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

Accepted Intake::submit(const File& plan, const Caller& caller, bool adaptive) {
    const auto order = std::make_shared<Order>(Order{.client = caller.name, .asked = monotonic_now()});
    order->plan = read_plan(plan, adaptive);
    Forecast forecast = prepare(*order, adaptive);
    if (adaptive) {
        order->feed = std::make_shared<Feed>(with_.loop.executor(), 0);
        order->last_request = order->plan->fixed;
    }
    const std::lock_guard lock(mutex_);
    admit(caller);
    store_run(*order, adaptive ? "adaptive" : "plan", forecast.points);
    engine_.enqueue(order);
    return {order->run, std::move(forecast)};
}

void Intake::resume(store::RunId run, const Caller& caller) {
    const Duration asked = monotonic_now();
    const auto restored = [&](const store::Run& stored) {
        auto order = restore(stored, caller.name);
        order->asked = asked;
        return order;
    };
    const std::lock_guard lock(mutex_);
    if (engine_.find(run)) return;
    store::Reader reader(with_.store.folder());
    const store::Run stored = reader.run(run);
    if (stored.status == Status::completed) return;
    const auto order = restored(stored);
    admit(caller);
    with_.store.log({run, caller.name, "resume", ""});
    with_.store.set_status(run, Status::queued);
    with_.progress.touched(run);
    engine_.enqueue(order, true);
    if (!follow_on_ || reader.run(run).status == Status::aborted) return;
    for (const store::Run& held : reader.runs({.status = "queued"})) {
        if (held.id == run || engine_.find(held.id) || reader.run(held.id).status != Status::queued) continue;
        try {
            engine_.enqueue(restored(held));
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
        Settings whole = settings;
        plan.add_amplitudes(whole);
        requests.push_back({whole});
        const Step step = plan.make_step(PointKind::measure, whole);
        if (plan.classify) samples.push_back(plan.sample_of(step));
        if (!plan.compare) continue;
        scenes.push_back(with_.bench.path->scene(step.settings));
        if (plan.interleaving.reference_every > 0)
            scenes.push_back(with_.bench.path->scene(plan.make_step(PointKind::reference, whole).settings));
    }
    if (plan.compare) check_scenes(*order, scenes, with_.bench.conditions());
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
