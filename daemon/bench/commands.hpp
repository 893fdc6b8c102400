#pragma once

#include "daemon/safety/control.hpp"

// What a client can do to the bench by hand, through any interface. These run on the loop.
namespace lightbench::daemon {

Task<Value> read_parameter(const Parameter& parameter);
/// Returns the read-backs, once the bench has settled. `records` correct the positions that selectors stand for.
Task<Settings> set_parameters(Bench& bench, Control& control, Asker asker, Settings settings,
                              calibration::Records records);
/// `names` are devices or axes; with none, every axis that is not homed.
Task<> home_axes(Bench& bench, Control& control, Asker asker, std::vector<std::string> names, bool force);
Task<> reset_interlock(Control& control, Asker asker, Instrument& source);
/// The first `lag` frames are discarded.
Task<Frame> snap(Control& control, Asker asker, Instrument& camera, int lag);
/// As `acquire` gives it.
Task<std::vector<double>> acquire_by_hand(Control& control, Asker asker, Instrument& detector);

}  // namespace lightbench::daemon
