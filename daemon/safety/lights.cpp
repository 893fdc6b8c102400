#include "daemon/safety/lights.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "daemon/bench/read_back.hpp"
#include "daemon/log.hpp"
#include "daemon/loop_thread.hpp"

namespace lightbench::daemon {
namespace {

constexpr Duration poll_interval = 300_ms;
constexpr Duration repeat_interval = 50_ms;
constexpr Duration patience = 3_s;

/// A source that measures its power may read a little over a setting that is at its ceiling.
constexpr double ceiling_slack_while_lit = 0.01;

using Role = Parameter::Role;

Error no_guardian() {
    return {Cause::internal, "the guardian is not running, so no light may be on",
            "See the log, and restart the daemon"};
}

Task<> refuse_over_ceiling(const Parameter& power, double slack, std::string remedy) {
    if (!power.read) co_return;
    const Value level = co_await read_steadily(power);
    if (std::get<double>(level) <= power.range.high * (1 + slack)) co_return;
    throw Error(Cause::out_of_range,
                fmt::format("{} stands at {}, over its ceiling of {}", power.name, power.format(level),
                            power.format(power.range.high)),
                std::move(remedy));
}

/// Whether the bench file allows the source less than it can give.
bool has_ceiling(const Parameter& power) {
    // This driver has no range but the one that the bench file declares.
    if (power.instrument->driver().name == "scpi-source") return true;
    return power.range.high < power.instrument->parts().source->power().range.high;
}

Task<> arm_watchdog(const Parameter& gate) {
    if (gate.role != Role::gate) co_return;
    const drivers::Parts& parts = gate.instrument->parts();
    drivers::LightGate* device = gate.is_emission() ? parts.source : parts.shutter;
    co_await gate.instrument->call(device->arm_watchdog(Lights::watchdog_time));
}

}  // namespace

Lights::Lights(const Executor& executor, const Catalog& catalog) : executor_(executor), changed_(executor) {
    const bool has_real_gate = std::ranges::any_of(
        catalog.all(), [](const Parameter& each) { return each.role == Role::gate && !each.instrument->is_ideal(); });
    bool has_shutter = false;
    const Instrument* needs_shutter = nullptr;
    for (const Parameter& parameter : catalog.all()) {
        if (parameter.role == Role::passing && !has_real_gate && !parameter.instrument->is_ideal())
            gates_.push_back({&parameter, nullptr});
        if (parameter.role != Role::gate) continue;
        const drivers::LightSource* source = parameter.is_emission() ? parameter.instrument->parts().source : nullptr;
        gates_.push_back(
            {&parameter, source != nullptr ? catalog.find(parameter.instrument, Role::source_power) : nullptr});
        has_shutter = has_shutter || source == nullptr;
        if (source != nullptr && !source->goes_dark_on_command()) needs_shutter = parameter.instrument;
    }
    if (needs_shutter != nullptr && !has_shutter) {
        needs_shutter->options().fail(needs_shutter->name() + " cannot be made dark for certain by command",
                                      "Put a shutter in its beam, and add that to the bench");
    }
}

bool Lights::switches(const Parameter& parameter) const {
    return std::ranges::count(gates_, &parameter, &Gate::parameter) > 0;
}

bool Lights::switches(const Instrument& instrument) const {
    return std::ranges::any_of(gates_, [&](const Gate& gate) { return gate.parameter->instrument == &instrument; });
}

bool Lights::darkens(const Assignment& setting) const { return switches(*setting.parameter) && setting.value == off; }

Task<> Lights::start(Guard* guard) {
    guard_ = guard;
    changed();
    co_await darken(true);
    for (Gate& gate : gates_) {
        co_await arm_watchdog(*gate.parameter);
        const Job polling(executor_, poll(gate));
    }
}

void Lights::inherit(std::vector<LightNote> notes) {
    assert_on_loop();
    inherited_ = std::move(notes);
}

Lights::Gate& Lights::gate_of(const Parameter& parameter) {
    assert_on_loop();
    return *std::ranges::find(gates_, &parameter, &Gate::parameter);
}

void Lights::changed() {
    if (guard_ != nullptr) guard_->report(own_may_be_lit());
    changed_.notify();
}

Task<> Lights::await_guard() {
    if (guard_ == nullptr) co_return;
    while (guard_->state() == Guard::State::starting) co_await sleep_for(repeat_interval);
    if (guard_->state() == Guard::State::missing) throw no_guardian();
}

Task<> Lights::prepare_source(Gate& gate) {
    Instrument& instrument = *gate.parameter->instrument;
    drivers::LightSource& source = *instrument.parts().source;
    const drivers::Interlock interlock = co_await instrument.call(source.interlock());
    if (!interlock.ok) {
        throw Error(Cause::instrument,
                    fmt::format("{}: the interlock is not ready: {}", instrument.name(), interlock.cause),
                    fmt::format("Once it is safe, run 'lightbench reset-interlock {}'", instrument.name()));
    }
    co_await refuse_over_ceiling(*gate.power, 1e-9, "Set it lower first");
}

Task<> Lights::turn_on(const Parameter& parameter) {
    Gate& gate = gate_of(parameter);
    const bool settled = co_await until_extinguished();
    if (!settled) throw Error(Cause::link_lost, alarm());
    if (gate.power != nullptr) co_await prepare_source(gate);
    // A power cycle may have cleared it.
    co_await arm_watchdog(parameter);
    co_await await_guard();
    const int command = ++gate.commands;
    gate.wanted = true;
    gate.dark = false;
    gate.lost.reset();
    changed();
    co_await parameter.write(on);
    if (gate.commands == command) gate.lit = true;
}

Task<> Lights::turn_off(const Parameter& parameter) {
    extinguish(gate_of(parameter));
    const bool settled = co_await until_extinguished();
    if (!settled) throw Error(Cause::link_lost, alarm());
}

Task<bool> Lights::darken(bool even_if_dark) {
    assert_on_loop();
    for (Gate& gate : gates_) {
        if (even_if_dark || !gate.dark) extinguish(gate);
        gate.lost.reset();
    }
    return until_extinguished();
}

void Lights::extinguish(Gate& gate) {
    ++gate.commands;
    gate.wanted = gate.lit = false;
    if (std::exchange(gate.extinguishing, true)) return;
    // A job of its own, which nobody can cancel.
    const Job repeating(executor_, repeat_off(gate));
}

Task<> Lights::repeat_off(Gate& gate) {
    for (int attempt = 0;; ++attempt) {
        try {
            // The first attempt does not wait for a new connection.
            if (attempt > 0) co_await gate.parameter->instrument->connect();
            co_await gate.parameter->write(off);
            break;
        } catch (...) {
            gate.trouble = to_error(std::current_exception()).problem();
        }
        if (attempt % 100 == 1) log_alarm(alarm());
        co_await sleep_for(repeat_interval);
    }
    if (!gate.trouble.empty()) log_info(gate.parameter->name + " is now confirmed off");
    gate.trouble.clear();
    gate.extinguishing = false;
    gate.dark = true;
    gate.stray_until = std::min(gate.stray_until, monotonic_now());
    changed();
}

Task<bool> Lights::until_extinguished() {
    const Duration deadline = monotonic_now() + patience;
    while (std::ranges::any_of(gates_, &Gate::extinguishing) || inherited_may_be_lit()) {
        if (monotonic_now() >= deadline) {
            for (Gate& gate : gates_) {
                if (gate.extinguishing && gate.trouble.empty())
                    gate.trouble = gate.parameter->name + " does not answer";
            }
            co_return false;
        }
        co_await changed_.wait(std::min(repeat_interval, deadline - monotonic_now()));
    }
    co_return true;
}

Task<> Lights::check(Gate& gate) {
    const int commands = gate.commands;
    const bool was_lit = gate.lit;
    const Value state = co_await gate.parameter->read();
    if (commands != gate.commands) co_return;
    if (state == on && !gate.wanted) {
        log_warning(gate.parameter->name + " was found on with nothing holding it, and is being turned off");
        gate.stray_until = Duration::from_si(INFINITY);
        gate.dark = false;
        changed();
        extinguish(gate);
    } else if (state == on && gate.power != nullptr && has_ceiling(*gate.power)) {
        co_await refuse_over_ceiling(*gate.power, ceiling_slack_while_lit, "Turn it down, and see what changed it");
    } else if (state != on && was_lit && gate.parameter->role == Role::gate) {
        // Not a filter, whose RF is off for a moment while it is tuned.
        Instrument& instrument = *gate.parameter->instrument;
        drivers::Interlock interlock;
        if (gate.power != nullptr) interlock = co_await instrument.call(instrument.parts().source->interlock());
        throw Error(
            Cause::instrument,
            gate.parameter->name + " went off by itself" + (interlock.ok ? "" : ": interlock: " + interlock.cause),
            "Check the instrument and its interlock");
    }
}

Task<> Lights::poll(Gate& gate) {
    for (;;) {
        co_await sleep_for(poll_interval);
        if (gate.extinguishing) continue;
        try {
            if (gate.wanted && guard_ != nullptr && guard_->state() == Guard::State::missing) throw no_guardian();
            co_await gate.parameter->instrument->connect();
            co_await check(gate);
        } catch (...) {
            if (!gate.wanted) continue;
            gate.lost = to_error(std::current_exception());
            log_warning(gate.lost->what());
            extinguish(gate);
        }
    }
}

Task<> Lights::confirm_lit() {
    for (Gate& gate : gates_) {
        if (gate.wanted) co_await check(gate);
        if (gate.lost) throw Error(*gate.lost);
    }
}

Task<> Lights::confirm_dark(Duration since) {
    for (Gate& gate : gates_) {
        if (gate.wanted) continue;
        co_await check(gate);
        if (gate.stray_until <= since) continue;
        throw Error(Cause::link_lost, gate.parameter->name + " was on during a reading that needs it off",
                    "Check that nothing else is commanding it");
    }
}

std::optional<Error> Lights::fault() const {
    assert_on_loop();
    const auto faulty =
        std::ranges::find_if(gates_, [](const Gate& gate) { return gate.lost && !is_transient(*gate.lost); });
    return faulty == gates_.end() ? std::nullopt : faulty->lost;
}

bool Lights::any_wanted() const {
    assert_on_loop();
    return std::ranges::any_of(gates_, &Gate::wanted);
}

bool Lights::own_may_be_lit() const {
    assert_on_loop();
    return !std::ranges::all_of(gates_, &Gate::dark);
}

bool Lights::inherited_may_be_lit() const { return !std::ranges::all_of(inherited_, &LightNote::settled); }

bool Lights::may_be_lit() const { return own_may_be_lit() || inherited_may_be_lit(); }

std::string Lights::alarm() const {
    assert_on_loop();
    std::vector<std::string> troubles;
    for (const Gate& gate : gates_) {
        if (!gate.trouble.empty()) troubles.push_back(gate.trouble);
    }
    if (troubles.empty()) return alarm_about(inherited_);
    return fmt::format("LIGHT MAY STILL BE ON: turn it off by hand. Off was not confirmed ({})",
                       fmt::join(troubles, "; "));
}

}  // namespace lightbench::daemon
