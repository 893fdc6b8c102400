#pragma once

#include "common/light_note.hpp"
#include "daemon/bench/catalog.hpp"

namespace lightbench::daemon {

/// Every source and shutter, or on a bench with neither, every filter's RF. All light goes on and off through here, and
/// stays on only while it is wanted.
class Lights {
public:
    /// The instrument's own watchdog, where it has one.
    static constexpr Duration watchdog_time = 2_s;

    /// What turns the light off if the daemon cannot.
    class Guard {
    public:
        enum class State { watching, starting, missing };

        virtual ~Guard() = default;
        /// Told before light can come on, and after it is known to be off.
        virtual void report(bool may_be_lit) = 0;
        virtual State state() const = 0;
    };

    Lights(const Executor& executor, const Catalog& catalog);

    /// Any thread may ask these.
    bool switches(const Parameter& parameter) const;
    bool switches(const Instrument& instrument) const;
    bool darkens(const Assignment& setting) const;

    /// Turns everything off and starts polling, which feeds the watchdogs and puts out light that nobody wants.
    /// `guard` is null where every gate is ideal.
    Task<> start(Guard* guard);
    /// Light that earlier daemons left counts as not confirmed off until its notes are settled.
    void inherit(std::vector<LightNote> notes);

    /// Refused with an open interlock, power over the ceiling, no guard, or another light that would not go off.
    Task<> turn_on(const Parameter& parameter);
    Task<> turn_off(const Parameter& parameter);
    /// Turns off whatever may be lit, or with `even_if_dark` everything, and repeats until each confirms it.
    /// It returns false if that takes over three seconds, and the repeating goes on.
    Task<bool> darken(bool even_if_dark = false);
    /// Throws if light that was turned on has gone out.
    Task<> confirm_lit();
    /// Throws, as a fault that is worth another try, if light that nobody wants has been on at any time after `since`.
    Task<> confirm_dark(Duration since);
    /// Why light that was wanted has gone out since the last `darken`, unless connecting again may cure it.
    std::optional<Error> fault() const;

    bool any_wanted() const;
    bool may_be_lit() const;
    /// What would not go off; empty if all is well.
    std::string alarm() const;

private:
    struct Gate {
        const Parameter* parameter;
        const Parameter* power;  ///< Null unless it is a source's.
        bool wanted = false;
        bool dark = false;  ///< Confirmed by the instrument.
        bool lit = false;   ///< Likewise.
        bool extinguishing = false;
        int commands = 0;  ///< Tells a poll that its answer is out of date.
        std::optional<Error> lost;
        std::string trouble;
        Duration stray_until;  ///< When light that nobody wanted was last confirmed off. Infinite while it is on.
    };

    Gate& gate_of(const Parameter& parameter);
    void extinguish(Gate& gate);
    Task<> repeat_off(Gate& gate);
    Task<bool> until_extinguished();
    Task<> poll(Gate& gate);
    Task<> check(Gate& gate);
    Task<> prepare_source(Gate& gate);
    Task<> await_guard();
    bool own_may_be_lit() const;
    bool inherited_may_be_lit() const;
    void changed();

    Executor executor_;
    Signal changed_;
    std::deque<Gate> gates_;
    Guard* guard_ = nullptr;
    std::vector<LightNote> inherited_;
};

}  // namespace lightbench::daemon
