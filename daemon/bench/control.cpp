#include "daemon/bench/control.hpp"

#include <fmt/format.h>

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

Control::Control(Bench& bench, std::function<void(const std::string&)> on_lapse)
    : bench_(bench), on_lapse_(std::move(on_lapse)), one_at_a_time_(bench.file.context.executor) {
    const Job watching(bench.file.context.executor, watch_lease());
}

void Control::refuse_during_run() const {
    if (run_ == 0) return;
    throw Error(Cause::busy, fmt::format("run {} has control of the bench", run_),
                "Wait for it, pause it, or use 'lightbench stop'");
}

void Control::admit(const std::string& client) const {
    if (run_ != 0 || holder_.empty() || holder_ == client) return;
    throw Error(Cause::busy, holder_ + " has control of the bench", "Wait until it lets go, or use 'lightbench stop'");
}

Task<> Control::command(std::string client, Task<> action) {
    refuse_during_run();
    admit(client);
    const int revocations = revocations_;
    const auto turn = co_await one_at_a_time_.enter();
    // A command that was waiting its turn must not undo a stop, or take over another client's light.
    if (revocations != revocations_) throw stopped();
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
    if (revocations != revocations_) throw stopped();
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

Task<bool> Control::revoke(bool even_if_dark) {
    ++revocations_;
    if (command_) command_->cancel();
    if (run_ == 0) holder_.clear();
    taken_ = false;
    return bench_.actuator.make_safe(even_if_dark);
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
    run_ = 0;
    holder_.clear();
}

Task<> Control::watch_lease() {
    for (;;) {
        co_await sleep_for(lease_check_interval);
        if (run_ != 0 || holder_.empty() || !lease_lapsed() || (command_ && !command_began_lit_)) continue;
        if (bench_.lights.any_wanted()) on_lapse_(holder_);
        co_await revoke(false);
    }
}

}  // namespace lightbench::daemon
