#pragma once

#include "daemon/bench/catalog.hpp"

// The one place in which what an instrument says is checked against what it was asked for. These run on the loop.
namespace lightbench::daemon {

/// Reads a value that should be standing still. Most links have no checksum, so an answer is believed only if it is
/// `expected` or has been given before; failing that, it is the median of three.
Task<Value> read_steadily(const Parameter& parameter, Value expected = {});

/// Whether an instrument could hold another value than the one that it was given. Gates are left to `Lights`.
bool needs_confirming(const Parameter& parameter);

/// Returns the read-back of a setting. One beyond the parameter's tolerance is an error with the cause `otherwise`,
/// or `instrument` if it is also past the limits.
Task<Value> confirm(Assignment setting, Cause otherwise = Cause::instrument);
/// Likewise for an axis that has moved. Its answer is not kept, so one within the tolerance needs no second look.
Task<> confirm_arrival(Assignment move);

/// Confirms those of `settings` that need it, side by side, and returns their read-backs.
Task<Settings> confirm_all(Settings settings, Cause otherwise = Cause::instrument);

/// Throws `NoReading` for an axis that is not homed: its counter began at zero wherever it stood when it was powered.
Task<> require_homed(const Parameter& parameter);

/// Reads a parameter for a user: steadily, and only from a homed axis. If the link turns out to have been lost since
/// its last use, it connects again.
Task<Value> read_reconnecting(const Parameter& parameter);
/// Connects an instrument, and afresh if it was plugged in again since its last use, which only a query shows.
Task<> ensure_link(Instrument& instrument, const Catalog& catalog);

}  // namespace lightbench::daemon
