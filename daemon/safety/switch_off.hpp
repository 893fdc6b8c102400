#pragma once

#include "daemon/bench/instrument.hpp"

namespace lightbench::daemon {

/// Closes an instrument's shutter and turns its source off, where no Lights can. It tries both before it fails.
/// An instrument with neither has its filter's RF turned off.
Task<> switch_off(Instrument& instrument);

/// Tells the operator that `switch_off` failed.
void warn_of_light(const Error& failure);

}  // namespace lightbench::daemon
