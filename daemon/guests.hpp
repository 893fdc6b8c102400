#pragma once

#include "daemon/daemon.hpp"

namespace lightbench::daemon {

/// For a daemon whose `owner`, the command that started it, has gone. If other clients have joined it, this ends the
/// owner's runs and light, prints "staying", and returns once they have left and their runs are over, or once
/// `signals` can be read. A client that joins holds a shared flock on the data folder.
void serve_guests(Daemon& daemon, const std::string& owner, const Descriptor& signals);

}  // namespace lightbench::daemon
