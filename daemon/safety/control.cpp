#include "daemon/safety/control.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "daemon/loop_thread.hpp"

namespace lightbench::daemon {
namespace {

constexpr Duration lease_check_interval = 25_ms;

/// A short exposure for the live view is left to finish, which is gentler on the camera than breaking it off.
constexpr Duration patience_with_previews = 500_ms;

Error stopped() { return {Cause::cancelled, "the command was stopped"}; }

Task<> end_preview(Instrument::Shots& shots) {
    if (const std::optional<Job> preview = shots.preview) {
        const bool ended = co_await preview->wait(patience_with_previews);
        if (!ended) preview->cancel();
    }
    shots.newest = Frame();
}

}  // namespace

Control::Control(Bench& bench, OnLapse on_lapse)
    : bench_(bench), on_lapse_(std::move(on_lapse)), one_at_a_time_(bench.file.context.executor) {
    const Job watching(bench.file.context.executor, watch_lease());
}

void Control::refuse_during_run() const {
    if (run() == 0) return;
    throw Error(Cause::busy, fmt::format("run {} has control of the bench", run_),
                "Wait for it, pause it, or use 'lightbench stop'");
}

void Control::admit(const std::string& client) const {
    if (run() != 0 || holder_.empty() || holder_ == client) return;
    throw Error(Cause::busy, holder_ + " has control of the bench", "Wait until it lets go, or use 'lightbench stop'");
}

Task<> Control::command(Asker asker, Task<> action) {
    const std::string& client = asker.client;
    refuse_during_run();
    admit(client);
    const auto turn = co_await one_at_a_time_.enter();
    // A command that was waiting its turn must not undo a stop, or take over another client's light.
    if (asker.asked <= revoked_) throw stopped();
    admit(client);
    holder_ = client;
    expiry_ = monotonic_now() + lease_time;
    command_began_lit_ = bench_.lights.any_wanted();
    const Job job(bench_.file.context.executor, std::move(action));
    command_ = job;
    std::optional<Error> failure;
    try {
        co_await job.result();
    } catch (...) {
        failure = to_error(std::current_exception());
    }
    command_.reset();
    last_active_ = monotonic_now();
    if (found_idle_ == client && bench_.lights.any_wanted()) found_idle_.clear();
    if (asker.asked <= revoked_) throw stopped();
    if (failure && failure->cause() != Cause::out_of_range) co_await bench_.actuator.make_safe();
    if (!command_began_lit_) expiry_ = monotonic_now() + lease_time;
    if (!taken_ && run_ == 0 && !bench_.lights.any_wanted()) holder_.clear();
    if (failure) throw Error(*failure);
}

Task<> Control::turn_off(Settings gates) {
    refuse_during_run();
    co_await bench_.actuator.apply(std::move(gates));
    if (!taken_ && !command_ && run_ == 0 && !bench_.lights.any_wanted()) holder_.clear();
}

bool Control::renew(const std::string& client, bool take) {
    assert_on_loop();
    if (take) {
        refuse_during_run();
        admit(client);
        holder_ = client;
        taken_ = true;
    }
    // Light that went out by itself ends the lease, so that its holder hears of it.
    if (run_ == 0 && !taken_ && !command_ && !bench_.lights.any_wanted()) holder_.clear();
    if (holder_ != client) return false;
    expiry_ = monotonic_now() + lease_time;
    return true;
}

Task<> Control::release(std::string client) {
    if (holder_ != client) co_return;
    expiry_ = 0_s;
    if (run_ != 0) co_return;
    const bool dark = co_await revoke(false);
    if (!dark) throw Error(Cause::link_lost, bench_.lights.alarm());
}

void Control::note_reading(const std::string& client, bool is_measurement) {
    if (holder() == client) last_active_ = monotonic_now();
    if (!is_measurement || found_idle_ != client) return;
    found_idle_.clear();
    throw Error(Cause::cancelled,
                "your light went off after " + to_string(bench_.file.idle_timeout) + " with no command",
                "Turn it on again, or give the bench file a longer 'idle_timeout'");
}

Task<bool> Control::revoke(bool even_if_dark) {
    assert_on_loop();
    revoked_ = std::max(revoked_, monotonic_now());
    if (command_) command_->cancel();
    if (run_ == 0) holder_.clear();
    taken_ = false;
    co_return co_await bench_.actuator.make_safe(even_if_dark);
}

void Control::close() {
    assert_on_loop();
    revoked_ = Duration::from_si(INFINITY);
}

Task<> Control::begin_run(store::RunId run, std::string client) {
    run_ = run;
    holder_ = std::move(client);
    const bool dark = co_await revoke(false);
    for (const auto& instrument : bench_.instruments()) co_await end_preview(instrument->shots);
    expiry_ = monotonic_now() + lease_time;
    if (!dark) throw Error(Cause::link_lost, "the light of an earlier command is not confirmed off");
}

void Control::end_run() {
    assert_on_loop();
    run_ = 0;
    holder_.clear();
}

bool Control::lease_lapsed() const {
    assert_on_loop();
    return monotonic_now() > expiry_;
}

const std::string& Control::holder() const {
    assert_on_loop();
    return holder_;
}

store::RunId Control::run() const {
    assert_on_loop();
    return run_;
}

bool Control::holder_is_idle() const {
    return !command_ && bench_.lights.any_wanted() && monotonic_now() - last_active_ > bench_.file.idle_timeout;
}

Task<> Control::watch_lease() {
    for (;;) {
        co_await sleep_for(lease_check_interval);
        if (run_ != 0 || holder_.empty()) continue;
        if (holder_is_idle()) {
            found_idle_ = holder_;
            on_lapse_(holder_, "idle timeout");
        } else if (!lease_lapsed() || (command_ && !command_began_lit_)) {
            continue;
        } else if (bench_.lights.any_wanted()) {
            on_lapse_(holder_, "lease lapsed");
        }
        co_await revoke(false);
    }
}

}  // namespace lightbench::daemon
