#include "daemon/bench/lights.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "daemon/log.hpp"

namespace lightbench::daemon {
namespace {

constexpr Duration poll_interval = 300_ms;
constexpr Duration repeat_interval = 50_ms;
constexpr Duration patience = 3_s;

}  // namespace

Lights::Lights(const Executor& executor, const Catalog& catalog) : executor_(executor), changed_(executor) {
    bool has_shutter = false;
    const Instrument* needs_shutter = nullptr;
    for (const Parameter& parameter : catalog.all()) {
        if (parameter.role != Parameter::Role::gate) continue;
        const drivers::LightSource* source = parameter.is_emission() ? parameter.instrument->parts().source : nullptr;
        gates_.push_back({&parameter, source != nullptr
                                          ? catalog.find(parameter.instrument, Parameter::Role::source_power)
                                          : nullptr});
        has_shutter = has_shutter || source == nullptr;
        if (source != nullptr && !source->goes_dark_on_command()) needs_shutter = parameter.instrument;
    }
    if (needs_shutter != nullptr && !has_shutter) {
        needs_shutter->options().fail(needs_shutter->name() + " cannot be made dark for certain by command",
                                      "Put a shutter in its beam, and add that to the bench");
    }
}

Task<> Lights::start() {
    co_await darken(true);
    for (Gate& gate : gates_) {
        Instrument& instrument = *gate.parameter->instrument;
        if (gate.power != nullptr) co_await instrument.call(instrument.parts().source->arm_watchdog(watchdog_time));
        const Job polling(executor_, poll(gate));
    }
}

Lights::Gate& Lights::gate_of(const Parameter& parameter) {
    return *std::ranges::find(gates_, &parameter, &Gate::parameter);
}

void Lights::changed() {
    if (listener_) listener_(may_be_lit());
    changed_.notify();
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
    if (gate.power != nullptr && gate.power->read) {
        const Value level = co_await gate.power->read();
        if (std::get<double>(level) > gate.power->range.high * (1 + 1e-9)) {
            throw Error(Cause::out_of_range,
                        fmt::format("{} stands at {}, over its ceiling of {}", gate.power->name,
                                    gate.power->format(level), gate.power->format(gate.power->range.high)),
                        "Set it lower first");
        }
    }
    // A power cycle may have cleared it.
    co_await instrument.call(source.arm_watchdog(watchdog_time));
}

Task<> Lights::turn_on(const Parameter& parameter) {
    Gate& gate = gate_of(parameter);
    const bool settled = co_await until_extinguished();
    if (!settled) throw Error(Cause::link_lost, alarm());
    if (gate.power != nullptr) co_await prepare_source(gate);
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
    changed();
}

Task<bool> Lights::until_extinguished() {
    const Duration deadline = monotonic_now() + patience;
    while (std::ranges::any_of(gates_, &Gate::extinguishing)) {
        if (monotonic_now() >= deadline) {
            for (Gate& gate : gates_) {
                if (gate.extinguishing && gate.trouble.empty())
                    gate.trouble = gate.parameter->name + " does not answer";
            }
            co_return false;
        }
        co_await changed_.wait(deadline - monotonic_now());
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
        gate.dark = false;
        changed();
        extinguish(gate);
    } else if (state != on && was_lit) {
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

bool Lights::any_wanted() const { return std::ranges::any_of(gates_, &Gate::wanted); }

bool Lights::may_be_lit() const { return !std::ranges::all_of(gates_, &Gate::dark); }

std::string Lights::alarm() const {
    std::vector<std::string> troubles;
    for (const Gate& gate : gates_) {
        if (!gate.trouble.empty()) troubles.push_back(gate.trouble);
    }
    if (troubles.empty()) return {};
    return fmt::format("LIGHT MAY STILL BE ON: turn it off by hand. Off was not confirmed ({})",
                       fmt::join(troubles, "; "));
}

}  // namespace lightbench::daemon
