#pragma once

#include "daemon/bench/catalog.hpp"

namespace lightbench::daemon {

/// Every source and shutter. All light goes on and off through here, and stays on only while it is wanted.
class Lights {
public:
    /// The instrument's own watchdog, where it has one.
    static constexpr Duration watchdog_time = 2_s;

    Lights(const Executor& executor, const Catalog& catalog);

    /// Told before light can come on, and after it is known to be off.
    void on_change(std::function<void(bool may_be_lit)> listener) { listener_ = std::move(listener); }

    /// Starts polling, which feeds the watchdogs and puts out light that nobody wants.
    Task<> start();

    /// Refused with an open interlock, power over the ceiling, or another light that would not go off.
    Task<> turn_on(const Parameter& parameter);
    Task<> turn_off(const Parameter& parameter);
    /// Turns off whatever may be lit, or with `even_if_dark` everything, and repeats until each confirms it.
    /// It returns false if that takes over three seconds, and the repeating goes on.
    Task<bool> darken(bool even_if_dark = false);
    /// Throws if light that was turned on has gone out.
    Task<> confirm_lit();

    bool any_wanted() const;
    bool may_be_lit() const;
    /// What would not go off; empty if all is well.
    std::string alarm() const;

private:
    struct Gate {
        const Parameter* parameter;
        const Parameter* power;  ///< Null for a shutter.
        bool wanted = false;
        bool dark = false;  ///< Confirmed by the instrument.
        bool lit = false;   ///< Likewise.
        bool extinguishing = false;
        int commands = 0;  ///< Tells a poll that its answer is out of date.
        std::optional<Error> lost;
        std::string trouble;
    };

    Gate& gate_of(const Parameter& parameter);
    void extinguish(Gate& gate);
    Task<> repeat_off(Gate& gate);
    Task<bool> until_extinguished();
    Task<> poll(Gate& gate);
    Task<> check(Gate& gate);
    Task<> prepare_source(Gate& gate);
    void changed();

    Executor executor_;
    Signal changed_;
    std::deque<Gate> gates_;
    std::function<void(bool)> listener_;
};

}  // namespace lightbench::daemon
