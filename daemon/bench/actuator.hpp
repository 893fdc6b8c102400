#pragma once

#include <map>
#include <set>
#include <string>

#include "daemon/bench/keep_out.hpp"
#include "daemon/safety/lights.hpp"

namespace lightbench::daemon {

/// Has one motor go straight to its target, where it would otherwise pass a lower one to take up backlash.
struct Direct {
    const Parameter* axis = nullptr;
    double play = 0;              ///< By which the load lags on the way down.
    std::optional<double> speed;  ///< For this move alone.
};

/// Changes the bench: in a safe order, round the keep-out zones, and with independent devices side by side.
class Actuator {
public:
    Actuator(const Catalog& catalog, const KeepOut& keep_out, Lights& lights)
        : catalog_(catalog), keep_out_(keep_out), lights_(lights) {}

    /// Light that is to go off does so first, and light that is to come on does so last. `changes` are expanded
    /// and within their limits.
    Task<> apply(Settings changes, Direct direct = {});
    /// Ends a move that is no longer wanted.
    Task<> halt(const Parameter& axis);
    /// Where homing could enter a keep-out zone, it needs `force`.
    Task<> home(std::vector<const Parameter*> axes, bool force);
    /// Turns the light off and halts what was moving. False if the light is not confirmed off.
    /// Only then, or on a bench with no source or shutter, do the filters go off too.
    Task<bool> make_safe(bool even_if_dark = false);
    /// Names the axes that were told to halt and have not confirmed it; empty if there are none.
    std::string alarm() const;

    /// Of the axes that keep-out zones involve.
    Task<Positions> guarded_positions() const;

private:
    static Task<> refuse_overshoot(const Parameter& axis, double target);
    Task<> write_in_turn(Settings changes);
    Task<> move_in_legs(std::vector<Settings> legs, Direct direct);
    Task<> write(Assignment change, Direct direct = {});
    Task<> home_one(const Parameter& axis);
    Task<> refuse_risky_homing(const Parameter& axis) const;
    Task<> undo(const Parameter& parameter, bool reconnect);
    void note_at_rest(const Parameter& parameter);

    const Catalog& catalog_;
    const KeepOut& keep_out_;
    Lights& lights_;
    /// Axes that may be moving, and filters that may be passing light.
    std::set<const Parameter*> active_;
    /// Those of the axes whose halt failed, each with the cause.
    std::map<const Parameter*, std::string> unhalted_;
};

}  // namespace lightbench::daemon
