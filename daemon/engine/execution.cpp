#include "daemon/engine/execution.hpp"

#include <fmt/format.h>

#include "daemon/bench/loaded_files.hpp"
#include "daemon/engine/baseline.hpp"
#include "daemon/engine/rig.hpp"
#include "daemon/hooks/notifier.hpp"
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

Execution::Execution(const Facilities& facilities, std::shared_ptr<PreparedRun> prepared)
    : facilities_(facilities), prepared_(std::move(prepared)), changed_(facilities.loop.executor()) {}

void Execution::end(Status status, std::optional<Error> why) {
    assert_on_loop();
    // A run that has taken its last point may still be waiting for an analysis.
    if (status != Status::completed) stopping_.request_stop();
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
    return off_loop([&store = facilities_.store, event = std::move(event)] { store.log(event); });
}

Task<> Execution::set_status(Status status, std::optional<Error> why) {
    return off_loop([self = shared_from_this(), status, why = std::move(why)] {
        // One whose caller was cancelled must not land after the final status.
        const std::lock_guard lock(self->status_mutex_);
        if (!self->closed_) self->facilities_.store.set_status(self->prepared_->run, status, why);
    });
}

void Execution::open_store() {
    // A run may have waited in the queue since it was checked.
    require_unchanged_files(facilities_.bench.file);
    facilities_.store.set_status(prepared_->run, Status::running);
    facilities_.progress.committed(prepared_->points_done);
    writer_.emplace(facilities_.store, prepared_->run, prepared_->plan->layout().cameras);
    store::Reader reader(facilities_.store.folder());
    const auto failed = [self = weak_from_this(), &loop = facilities_.loop](const Error& error) {
        loop.post([self, error] {
            if (const auto execution = self.lock()) execution->end(Status::failed, error);
        });
    };
    recorder_.emplace(
        *writer_, prepared_->plan->analyses, reader, facilities_.loop,
        Recorder::Listener{[this](std::int64_t points) { facilities_.progress.committed(points); }, failed},
        stopping_.get_token());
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
        facilities_.store.reconcile_frames(prepared_->run);
    } catch (...) {
        if (outcome_->status != Status::failed) outcome_ = Outcome{Status::failed, to_error(std::current_exception())};
    }
}

void Execution::start_procedure() {
    std::thread([self = shared_from_this()]() mutable {
        std::optional<Error> failure;
        try {
            ProcedureRig rig(self->facilities_, self->prepared_, self->writer_.value());
            self->prepared_->procedure(rig);
        } catch (...) {
            failure = to_error(std::current_exception());
        }
        const Loop& loop = self->facilities_.loop;
        loop.post([self = std::move(self), failure] {
            if (failure) self->end(Status::failed, failure);
            self->prepared_->feed->close();
        });
    }).detach();
}

Task<> Execution::run() {
    facilities_.progress.began(prepared_->run, prepared_->points_done);
    facilities_.notifier.run_is(prepared_->run, prepared_->plan->name, Status::running);
    try {
        co_await facilities_.control.begin_run(prepared_->run, prepared_->client);
        const std::function<void()> open = [this] { open_store(); };
        co_await off_loop(open);
        if (!outcome_) acquiring_.emplace(facilities_.loop.executor(), acquire(shared_from_this()));
        if (!outcome_ && prepared_->procedure) start_procedure();
    } catch (...) {
        end(Status::failed, to_error(std::current_exception()));
    }
    const bool needs_its_script = prepared_->feed && !prepared_->procedure;
    while (!outcome_) {
        co_await changed_.wait(lease_check_interval);
        if (needs_its_script && facilities_.control.lease_lapsed())
            end(Status::interrupted, Error(Cause::cancelled, "its script has gone"));
        if (const auto fault = facilities_.bench.lights.fault()) end(Status::failed, fault);
    }

    const bool dark = co_await facilities_.bench.actuator.make_safe();
    // A driver that ignores cancellation is left behind.
    if (acquiring_) co_await acquiring_->wait(500_ms);
    if (slow_log_) slow_log_->stop();
    const std::function<void()> close = [this] { close_store(); };
    co_await off_loop(close);
    if (!dark) {
        const std::string before = outcome_->why ? outcome_->why->problem() + ". " : "";
        outcome_ = Outcome{Status::failed, Error(Cause::link_lost, before + facilities_.bench.lights.alarm())};
    }
    std::optional<Error> unrecorded;
    try {
        const std::function<void()> record = [this] {
            facilities_.store.set_status(prepared_->run, outcome_->status, outcome_->why);
        };
        co_await off_loop(record);
    } catch (...) {
        unrecorded = outcome_->status == Status::failed ? outcome_->why : to_error(std::current_exception());
    }
    log_info(fmt::format("run {} is {}. {}", prepared_->run, name_of(outcome_->status),
                         outcome_->why ? outcome_->why->what() : ""));
    const std::optional<Error>& why = unrecorded ? unrecorded : outcome_->why;
    facilities_.notifier.run_is(prepared_->run, prepared_->plan->name, unrecorded ? Status::failed : outcome_->status,
                                why ? why->what() : "");
    facilities_.control.end_run();
    facilities_.progress.ended(unrecorded);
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
    const Plan& plan = *prepared_->plan;
    const PointTaker::Ask ask = [this](std::string instruction) { return ask_operator(std::move(instruction)); };
    slow_log_.emplace(
        facilities_.loop.executor(), plan,
        [&loop = facilities_.loop, &store = facilities_.store, run = prepared_->run](const std::string& news) {
            loop.work([&store, run, news] { store.log_if_possible({run, "daemon", "log", news}); });
        });
    taker_.emplace(facilities_.bench, plan, *recorder_, *slow_log_, ask);
    co_await connect_all(facilities_.bench.instruments(), plan.bystanders());
    if (prepared_->baseline.empty()) {
        Settings found = co_await facilities_.bench.snapshot(plan.bystanders());
        // A run that went ahead of this one may have left another value than the one that was checked.
        Settings at_start = found;
        for (const Assignment& setting : facilities_.bench.catalog.expanded(plan.fixed)) assign(at_start, setting);
        plan.require_as_calibrated(at_start);
        prepared_->baseline = std::move(found);
        co_await log(baseline_event(prepared_->run, prepared_->baseline));
    } else {
        taker_->start_afresh(prepared_->baseline);
    }

    co_await slow_log_->await_first();
    SweepSteps sweep(plan);
    StepSource& steps = prepared_->feed ? static_cast<StepSource&>(*prepared_->feed) : sweep;
    Duration turn_began = monotonic_now();
    std::int64_t point = writer_->points_at_start();
    const std::function<std::optional<Step>(std::int64_t)> next = [&](std::int64_t ahead) {
        return steps.has(point + ahead) ? steps.at(point + ahead) : std::nullopt;
    };
    for (std::vector<Step> taken; !outcome_; point += std::ssize(taken)) {
        if (!steps.has(point)) co_await await_step(steps, point);
        std::optional<Step> step = steps.at(point);
        if (!step) break;
        taken.clear();
        taken.push_back(std::move(*step));
        extend_burst(plan, taken, next);
        if (recorder_->full()) co_await wait_for_room();
        co_await take_with_retries(taken);
        const bool is_reviewed = taken.front().kind == PointKind::calibration && plan.review;
        if (is_reviewed || taker_->held().is_due()) co_await take_with_retries({});
        if (is_reviewed) co_await review(point);
        if (monotonic_now() - turn_began > longest_turn) {
            co_await sleep_for(0.001_us);
            turn_began = monotonic_now();
        }
    }
    if (!outcome_) co_await take_with_retries({});
}

Task<> Execution::review(std::int64_t point) {
    while (!recorder_->idle()) co_await sleep_for(1_ms);
    const auto objection = std::make_shared<std::optional<Error>>();
    const std::function<void()> read = [objection, point, run = prepared_, folder = facilities_.store.folder()] {
        store::Columns columns;
        *objection = run->plan->review({columns, store::Reader(folder).points(run->run, point, point + 1), 0});
    };
    co_await off_loop(read);
    if (*objection) end(Status::paused, *objection);
}

/// If a script falls idle the light goes off. The run stays open, and its next step turns the light on again.
Task<> Execution::await_step(const StepSource& steps, std::int64_t point) {
    // Whoever feeds the run may be waiting for the points so far.
    if (!taker_->held().empty()) co_await take_with_retries({});
    for (;;) {
        co_await steps.wait_for(point, facilities_.bench.file.idle_timeout);
        const auto adjustment = prepared_->feed->take_adjustment();
        if (adjustment) co_await adjust(adjustment);
        if (steps.has(point)) co_return;
        if (adjustment) continue;
        if (prepared_->procedure || !facilities_.bench.lights.any_wanted()) continue;
        if (!co_await facilities_.bench.actuator.make_safe())
            throw Error(Cause::link_lost, "its script has fallen idle");
        taker_->start_afresh(prepared_->baseline);
        co_await log({prepared_->run, "daemon", "idle timeout", prepared_->client});
    }
}

Task<> Execution::adjust(std::shared_ptr<Adjustment> adjustment) {
    std::exception_ptr failure;
    try {
        co_await connect_all(facilities_.bench.instruments(), prepared_->plan->bystanders());
        const Step step = make_step(*prepared_->plan, PointKind::measure, adjustment->settings);
        for (const Assignment& setting : step.settings) {
            if (setting.parameter->instrument != nullptr) co_await setting.parameter->instrument->connect();
        }
        adjustment->outcome.set_value(co_await taker_->go_to(step));
        co_return;
    } catch (const Error&) {
        if (outcome_) throw;
        failure = std::current_exception();
    }
    if (!co_await facilities_.bench.actuator.make_safe()) std::rethrow_exception(failure);
    co_await taker_->held().salvage();
    taker_->start_afresh(prepared_->baseline);
    adjustment->outcome.set_exception(failure);
}

Task<> Execution::reconnect() {
    const InstrumentSet bystanders = prepared_->plan->bystanders();
    co_await connect_all(facilities_.bench.instruments(), bystanders);
    if (bystanders.empty() || !prepared_->feed) co_return;
    // A script or a procedure may use a bystander after all. If that one is still absent, its step will say so.
    try {
        co_await connect_all(facilities_.bench.instruments());
    } catch (const Error& error) {
        if (error.cause() == Cause::cancelled) throw;
    }
}

Task<> Execution::wait_for_room() {
    const Duration deadline = monotonic_now() + longest_backlog;
    while (recorder_->full()) {
        if (monotonic_now() > deadline)
            throw Error(Cause::storage, "nothing was stored for two minutes", "Check the disk");
        co_await sleep_for(1_ms);
    }
}

Task<> Execution::take_with_retries(Burst steps) {
    const std::int64_t last_step = steps.empty() ? 0 : steps.back().grid_index;
    HeldPoints& held = taker_->held();
    for (int retries = 0;; ++retries) {
        std::optional<Error> failure;
        const std::size_t left = steps.size();
        try {
            if (retries > 0) {
                co_await reconnect();
                co_await taker_->retake(retries);
            }
            co_await (steps.empty() ? held.confirm() : taker_->take(steps, retries));
            co_return;
        } catch (const Error& error) {
            failure = error;
        }
        // Each point has its own retries.
        if (steps.size() < left) retries = 0;
        const bool is_final = !is_transient(*failure) || retries == prepared_->plan->retries;
        if (outcome_ || (is_final && held.empty())) throw Error(*failure);
        co_await facilities_.bench.actuator.make_safe();
        co_await held.salvage();
        if (is_final) throw Error(*failure);
        const std::int64_t index = !held.to_retake.empty() ? held.to_retake.front().grid_index
                                   : !steps.empty()        ? steps.front().grid_index
                                                           : last_step;
        log_warning(fmt::format("run {}: trying step {} again: {}", prepared_->run, index, failure->problem()));
        co_await log({prepared_->run, "daemon", "retry", fmt::format("step {}: {}", index, failure->problem())});
        co_await sleep_for(std::min(first_retry_delay * (retries + 1), longest_retry_delay));
        taker_->start_afresh(prepared_->baseline);
    }
}

Task<> Execution::ask_operator(std::string instruction) {
    while (!recorder_->idle()) co_await sleep_for(1_ms);
    const Error waiting(Cause::busy, "waiting for the operator: " + instruction);
    co_await set_status(Status::paused, waiting);
    awaiting_operator_ = true;
    facilities_.notifier.run_waits(prepared_->run, prepared_->plan->name, waiting.what());
    facilities_.progress.prompted(std::move(instruction));
    while (awaiting_operator_) co_await changed_.wait();
    facilities_.progress.prompted({});
    co_await set_status(Status::running, std::nullopt);
}

}  // namespace lightbench::daemon
