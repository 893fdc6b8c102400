#include "daemon/engine/execution.hpp"

#include <fmt/format.h>

#include "daemon/bench/loaded_files.hpp"
#include "daemon/engine/baseline.hpp"
#include "daemon/engine/rig.hpp"
#include "daemon/log.hpp"
#include "daemon/loop_thread.hpp"

namespace lightbench::daemon {
namespace {

using store::Status;

/// Ideal devices never wait, so the run has to give the loop to others now and then.
constexpr Duration longest_turn = 1_ms;
constexpr Duration lease_check_interval = 25_ms;
constexpr Duration longest_backlog = 120_s;
constexpr Duration first_retry_delay = 500_ms;
constexpr Duration longest_retry_delay = 10_s;

}  // namespace

Execution::Execution(const Facilities& facilities, std::shared_ptr<Order> order)
    : with_(facilities), order_(std::move(order)), changed_(facilities.loop.executor()) {}

void Execution::end(Status status, std::optional<Error> why) {
    assert_on_loop();
    if (outcome_) return;
    outcome_ = Outcome{status, std::move(why)};
    changed_.notify();
    if (acquiring_ && status != Status::completed) acquiring_->cancel();
}

bool Execution::confirm() {
    assert_on_loop();
    changed_.notify();
    return std::exchange(awaiting_operator_, false);
}

Task<> Execution::log(store::Event event) {
    return off_loop([&store = with_.store, event = std::move(event)] { store.log(event); });
}

Task<> Execution::set_status(Status status, std::optional<Error> why) {
    return off_loop([self = shared_from_this(), status, why = std::move(why)] {
        // One whose caller was cancelled must not land after the final status.
        const std::lock_guard lock(self->status_mutex_);
        if (!self->closed_) self->with_.store.set_status(self->order_->run, status, why);
    });
}

void Execution::open_store() {
    // A run may have waited in the queue since it was checked.
    require_unchanged_files(with_.bench.file);
    with_.store.set_status(order_->run, Status::running);
    with_.progress.committed(order_->points_done);
    std::map<std::string, SensorFormat> cameras;
    for (const Instrument* detector : order_->plan->detectors) {
        if (detector->parts().camera != nullptr) cameras[detector->name()] = detector->parts().camera->format();
    }
    writer_.emplace(with_.store, order_->run, cameras);
    store::Reader reader(with_.store.folder());
    analyst_.emplace(*writer_, reader, order_->comparing);
    const auto failed = [self = weak_from_this(), &loop = with_.loop](const Error& error) {
        loop.post([self, error] {
            if (const auto execution = self.lock()) execution->end(Status::failed, error);
        });
    };
    recorder_.emplace(*writer_, with_.loop,
                      Recorder::Listener{[this](std::int64_t points) { with_.progress.committed(points); }, failed});
}

void Execution::close_store() {
    const std::lock_guard lock(status_mutex_);
    closed_ = true;
    try {
        if (recorder_) recorder_->finish();
    } catch (const Error& error) {
        outcome_ = Outcome{Status::failed, error};
    }
    try {
        with_.store.reconcile_frames(order_->run);
    } catch (...) {
        if (outcome_->status != Status::failed) outcome_ = Outcome{Status::failed, to_error(std::current_exception())};
    }
}

void Execution::start_procedure() {
    std::thread([self = shared_from_this()]() mutable {
        std::optional<Error> failure;
        try {
            FeedRig rig(self->with_, self->order_);
            self->order_->procedure(rig);
        } catch (...) {
            failure = to_error(std::current_exception());
        }
        const Loop& loop = self->with_.loop;
        loop.post([self = std::move(self), failure] {
            if (failure) self->end(Status::failed, failure);
            self->order_->feed->close();
        });
    }).detach();
}

Task<> Execution::run() {
    with_.progress.began(order_->run, order_->points_done);
    try {
        co_await with_.control.begin_run(order_->run, order_->client);
        const std::function<void()> open = [this] { open_store(); };
        co_await off_loop(open);
        if (!outcome_) acquiring_.emplace(with_.loop.executor(), acquire(shared_from_this()));
        if (!outcome_ && order_->procedure) start_procedure();
    } catch (...) {
        end(Status::failed, to_error(std::current_exception()));
    }
    const bool needs_its_script = order_->feed && !order_->procedure;
    while (!outcome_) {
        co_await changed_.wait(lease_check_interval);
        if (needs_its_script && with_.control.lease_lapsed())
            end(Status::interrupted, Error(Cause::cancelled, "its script has gone"));
        if (const auto fault = with_.bench.lights.fault()) end(Status::failed, fault);
    }

    const bool dark = co_await with_.bench.actuator.make_safe();
    // A driver that ignores cancellation is left behind.
    if (acquiring_) co_await acquiring_->wait(500_ms);
    const std::function<void()> close = [this] { close_store(); };
    co_await off_loop(close);
    if (!dark) {
        const std::string before = outcome_->why ? outcome_->why->problem() + ". " : "";
        outcome_ = Outcome{Status::failed, Error(Cause::link_lost, before + with_.bench.lights.alarm())};
    }
    std::optional<Error> unrecorded;
    try {
        const std::function<void()> record = [this] {
            with_.store.set_status(order_->run, outcome_->status, outcome_->why);
        };
        co_await off_loop(record);
    } catch (...) {
        unrecorded = outcome_->status == Status::failed ? outcome_->why : to_error(std::current_exception());
    }
    log_info(fmt::format("run {} is {}. {}", order_->run, name_of(outcome_->status),
                         outcome_->why ? outcome_->why->what() : ""));
    with_.control.end_run();
    with_.progress.ended(unrecorded);
}

Task<> Execution::acquire(std::shared_ptr<Execution> /*keep_alive*/) {
    try {
        co_await take_points();
        end(Status::completed);
    } catch (...) {
        // Set directly: this job is ending by itself, and needs no cancelling.
        if (!outcome_) outcome_ = Outcome{Status::failed, to_error(std::current_exception())};
        changed_.notify();
    }
}

Task<> Execution::take_points() {
    const Plan& plan = *order_->plan;
    const PointTaker::Ask ask = [this](std::string instruction) { return ask_operator(std::move(instruction)); };
    taker_.emplace(with_.bench, *order_, *writer_, *analyst_, *recorder_, ask);
    co_await connect_all(with_.bench.instruments());
    if (order_->baseline.empty()) {
        Settings found = co_await with_.bench.snapshot();
        // A run that went ahead of this one may have left another gain than the one that was checked.
        Settings at_start = found;
        for (const Assignment& setting : with_.bench.catalog.expanded(plan.fixed)) assign(at_start, setting);
        plan.require_calibrated_gain(at_start);
        order_->baseline = std::move(found);
        co_await log(baseline_event(order_->run, order_->baseline));
    } else {
        taker_->start_afresh(order_->baseline);
    }

    Sweep::Coordinates at;
    Duration turn_began = monotonic_now();
    for (std::int64_t point = writer_->points_at_start(); !outcome_; ++point) {
        const auto [index, kind] = plan.interleaving.locate(point);
        Step step;
        if (order_->feed) {
            // Whoever feeds the run may be waiting for the points so far.
            if (!order_->feed->has(index) && !taker_->held().empty()) co_await take_with_retries(nullptr);
            if (!order_->procedure) co_await darken_if_script_idles(index);
            const Feed::Request* request = co_await order_->feed->at(index);
            if (request == nullptr) break;
            step = plan.make_step(order_->procedure ? PointKind::calibration : kind, request->settings);
            for (const auto& change : request->changes) change(step);
            step.grid_index = index;
        } else {
            if (index == plan.sweep.size()) break;
            plan.sweep.locate(index, at);
            step = plan.make_step(kind, plan.settings_at(at));
            step.grid_index = plan.sweep.flat_index(at);
        }
        if (recorder_->full()) co_await wait_for_room();
        co_await take_with_retries(&step);
        const bool checks_drift = kind == PointKind::calibration && plan.most_drift;
        if (checks_drift || taker_->held().is_due()) co_await take_with_retries(nullptr);
        if (checks_drift) co_await pause_if_drifted(point);
        if (monotonic_now() - turn_began > longest_turn) {
            co_await sleep_for(0.001_us);
            turn_began = monotonic_now();
        }
    }
    if (!outcome_) co_await take_with_retries(nullptr);
}

Task<> Execution::pause_if_drifted(std::int64_t point) {
    while (!recorder_->idle()) co_await sleep_for(1_ms);
    const auto drift = std::make_shared<store::Cell>();
    const std::function<void()> read = [drift, point, run = order_->run, folder = with_.store.folder()] {
        const auto points = store::Reader(folder).points(run, point, point + 1);
        if (const auto* cells = points.find("drift")) *drift = cells->at(0);
    };
    co_await off_loop(read);
    const double* metres = std::get_if<double>(drift.get());
    if (metres != nullptr && *metres <= order_->plan->most_drift->si()) co_return;
    const std::string problem = metres != nullptr
                                    ? fmt::format("the image has drifted by {:.1f} um since calibration", *metres * 1e6)
                                    : "the check for drift could not find the calibration object";
    end(Status::paused, Error(Cause::calibration, problem, "Realign it and resume, or calibrate again for a new run"));
}

/// The run stays open, and its next step turns the light on again.
Task<> Execution::darken_if_script_idles(std::int64_t step) {
    if (!with_.bench.lights.any_wanted() || co_await order_->feed->comes_within(step, with_.bench.file.idle_timeout))
        co_return;
    if (!co_await with_.bench.actuator.make_safe()) throw Error(Cause::link_lost, "its script has fallen idle");
    taker_->start_afresh(order_->baseline);
    co_await log({order_->run, "daemon", "idle timeout", order_->client});
}

Task<> Execution::wait_for_room() {
    const Duration deadline = monotonic_now() + longest_backlog;
    while (recorder_->full()) {
        if (monotonic_now() > deadline)
            throw Error(Cause::storage, "nothing was stored for two minutes", "Check the disk");
        co_await sleep_for(1_ms);
    }
}

Task<> Execution::take_with_retries(const Step* step) {
    HeldPoints& held = taker_->held();
    for (int retries = 0;; ++retries) {
        std::optional<Error> failure;
        try {
            if (retries > 0) {
                co_await connect_all(with_.bench.instruments());
                co_await taker_->retake(retries);
            }
            co_await (step != nullptr ? taker_->take(*step, retries) : held.confirm());
            co_return;
        } catch (const Error& error) {
            failure = error;
        }
        const bool is_final = !is_transient(*failure) || retries == order_->plan->retries;
        if (outcome_ || (is_final && held.empty())) throw Error(*failure);
        co_await with_.bench.actuator.make_safe();
        co_await held.salvage();
        if (is_final) throw Error(*failure);
        const std::int64_t index =
            step != nullptr && held.to_retake.empty() ? step->grid_index : held.to_retake.front().grid_index;
        log_warning(fmt::format("run {}: trying step {} again: {}", order_->run, index, failure->problem()));
        co_await log({order_->run, "daemon", "retry", fmt::format("step {}: {}", index, failure->problem())});
        co_await sleep_for(std::min(first_retry_delay * (retries + 1), longest_retry_delay));
        taker_->start_afresh(order_->baseline);
    }
}

Task<> Execution::ask_operator(std::string instruction) {
    while (!recorder_->idle()) co_await sleep_for(1_ms);
    const Error waiting(Cause::busy, "waiting for the operator: " + instruction);
    co_await set_status(Status::paused, waiting);
    awaiting_operator_ = true;
    with_.progress.prompted(std::move(instruction));
    while (awaiting_operator_) co_await changed_.wait();
    with_.progress.prompted({});
    co_await set_status(Status::running, std::nullopt);
}

}  // namespace lightbench::daemon
