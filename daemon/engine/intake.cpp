#include "daemon/engine/intake.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "daemon/engine/baseline.hpp"
#include "daemon/hooks/addresses.hpp"

namespace lightbench::daemon {
namespace {

using store::Status;

}  // namespace

void Intake::admit(const Caller& caller) const {
    if (caller.has_gone()) throw Error(Cause::cancelled, "the client has gone");
    facilities_.loop.call([&] { facilities_.control.admit(caller.name); });
}

store::RunId Intake::store_and_enqueue(const std::shared_ptr<PreparedRun>& prepared, const Caller& caller,
                                       Duration asked, const std::string& kind, std::int64_t planned_points,
                                       store::Fields fields) {
    const std::lock_guard lock(mutex_);
    admit(caller);
    prepared->client = caller.name;
    prepared->asked = asked;
    const Plan& plan = *prepared->plan;
    const auto is_ideal = [](const Detector* detector) { return detector->instrument->is_ideal(); };
    const File& bench_file = facilities_.bench.file.root.source();
    const store::Run run{
        .name = plan.name,
        .kind = kind,
        .planned_points = planned_points,
        .is_virtual = !facilities_.bench.file.virtual_file.empty() || std::ranges::any_of(plan.detectors, is_ideal),
        .plan_path = plan.source ? plan.source->path() : "",
        .bench_path = bench_file.path(),
        .bench = facilities_.bench.identity(),
        .axes = plan.sweep.axes(),
        .tags = plan.tags};
    FileSet::Contents files = plan.source ? plan.source->set().contents() : FileSet::Contents();
    files.insert(bench_file.set().contents().begin(), bench_file.set().contents().end());
    files[bench_file.path()] = without_hook_addresses(bench_file.bytes(), facilities_.bench.file.hooks);
    std::vector<std::int64_t> used;
    used.reserve(prepared->records.size());
    for (const auto& entry : prepared->records) used.push_back(entry.second->id);
    fields.insert(plan.fields.begin(), plan.fields.end());
    std::vector<store::Event> field_events;
    for (const auto& [name, value] : fields) field_events.push_back(store::field_event(0, caller.name, name, value));
    prepared->run = facilities_.store.create_run(run, files, used);
    facilities_.store.log({prepared->run, prepared->client, "submit", run.plan_path});
    if (!plan.note.empty()) facilities_.store.log({prepared->run, prepared->client, "note", plan.note});
    for (store::Event& event : field_events) {
        event.run = prepared->run;
        facilities_.store.log(event);
    }
    engine_.enqueue(prepared);
    return prepared->run;
}

Accepted Intake::submit(const File& plan, const Caller& caller, bool adaptive, store::Fields fields) {
    const Duration asked = monotonic_now();
    auto [prepared, forecast] = prepare_plan(facilities_, plan, adaptive);
    return {
        store_and_enqueue(prepared, caller, asked, adaptive ? "adaptive" : "plan", forecast.points, std::move(fields)),
        std::move(forecast)};
}

store::RunId Intake::calibrate(const std::string& name, std::vector<Length> wavelengths, const Caller& caller) {
    const Duration asked = monotonic_now();
    const auto prepared = prepare_calibration(facilities_, name, std::move(wavelengths));
    return prepared ? store_and_enqueue(prepared, caller, asked, "calibration", 0) : 0;
}

void Intake::resume(store::RunId run, const Caller& caller) {
    const Duration asked = monotonic_now();
    const auto restored = [&](const store::Run& stored) {
        auto prepared = prepare_resuming(facilities_, stored);
        prepared->client = caller.name;
        prepared->asked = asked;
        return prepared;
    };
    const std::lock_guard lock(mutex_);
    if (engine_.find(run)) return;
    store::Reader reader(facilities_.store.folder());
    const store::Run stored = reader.run(run);
    if (stored.status == Status::completed) return;
    const auto prepared = restored(stored);
    admit(caller);
    facilities_.store.log({run, caller.name, "resume", ""});
    facilities_.store.set_status(run, Status::queued);
    facilities_.progress.touched(run);
    engine_.enqueue(prepared, true);
    if (!follow_on_ || reader.run(run).status == Status::aborted) return;
    for (const store::Run& held : reader.runs({.status = "queued"})) {
        if (held.id == run || engine_.find(held.id) || reader.run(held.id).status != Status::queued) continue;
        try {
            engine_.enqueue(restored(held));
        } catch (const Error& error) {
            facilities_.store.set_status(held.id, Status::failed, error);
            facilities_.progress.touched(held.id);
        }
    }
}

std::shared_ptr<PreparedRun> Intake::adaptive_run(store::RunId run, const std::string& client) const {
    auto prepared = engine_.find(run);
    if (!prepared) throw why_stopped(facilities_.progress.view(store::Reader(facilities_.store.folder()).run(run)));
    if (!prepared->feed || prepared->procedure)
        throw Error(Cause::bad_input, fmt::format("run {} is not adaptive", run));
    if (prepared->client != client)
        throw Error(Cause::busy, fmt::format("run {} belongs to {}", run, prepared->client));
    return prepared;
}

std::pair<std::int64_t, std::int64_t> Intake::request(store::RunId run, const std::string& client,
                                                      const std::vector<Settings>& steps) {
    const std::lock_guard lock(mutex_);
    const auto prepared = adaptive_run(run, client);
    const Plan& plan = *prepared->plan;
    Settings settings = prepared->last_request;
    std::vector<Settings> whole;
    for (const Settings& changes : steps) {
        for (const Assignment& change : changes) assign(settings, change);
        add_amplitudes(plan.bench.catalog, whole.emplace_back(settings));
    }
    check_steps(facilities_, plan, whole);
    prepared->last_request = std::move(settings);
    const std::int64_t first = facilities_.loop.call([&] { return prepared->feed->add({whole.begin(), whole.end()}); });
    return {plan.interleaving.points_for(first), plan.interleaving.points_for(first + std::ssize(steps))};
}

Settings Intake::adjust(store::RunId run, const Caller& caller, const Settings& changes) {
    const auto adjustment = std::make_shared<Adjustment>();
    std::future<Settings> outcome = adjustment->outcome.get_future();
    std::unique_lock lock(mutex_);
    const auto prepared = adaptive_run(run, caller.name);
    adjustment->settings = prepared->last_request;
    for (const Assignment& change : changes) assign(adjustment->settings, change);
    add_amplitudes(facilities_.bench.catalog, adjustment->settings);
    check_steps(facilities_, *prepared->plan, {adjustment->settings});
    facilities_.loop.call([&] { prepared->feed->add(adjustment); });
    lock.unlock();

    while (outcome.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
        // This throws once the run has stopped.
        if (adaptive_run(run, caller.name) != prepared)
            throw Error(Cause::cancelled, "the run was paused meanwhile", "Set it again");
        if (!caller.has_gone()) facilities_.loop.call([&] { facilities_.control.renew(caller.name, false); });
    }
    Settings found = outcome.get();
    std::erase_if(found, [&](const Assignment& each) { return find_value(changes, each.parameter) == nullptr; });
    lock.lock();
    for (const Assignment& change : changes) assign(prepared->last_request, change);
    const std::int64_t points = store::Reader(facilities_.store.folder()).run(run).points;
    facilities_.store.log(adjustment_event(run, caller.name, points, changes));
    return found;
}

void Intake::finish(store::RunId run, const std::string& client) {
    const auto prepared = adaptive_run(run, client);
    facilities_.loop.call([&] { prepared->feed->close(); });
}

}  // namespace lightbench::daemon
