#pragma once

#include "daemon/bench/instrument.hpp"

namespace lightbench::daemon {

/// Where a device is on the network, or its Unix socket, written the same way however the bench file names it. A host
/// may have several addresses. There are none for a port that can be locked, and none for a remote meter, which only
/// answers and so can serve several benches. It blocks while it looks names up.
std::vector<std::string> endpoints_of(const Instrument& instrument);
std::vector<std::string> endpoints_of(const Instruments& instruments);

/// Throws `busy` if another user of this machine, such as the service, is connected to one of the sources or shutters.
/// A user's own daemons are in the registry of benches, but nobody else's are.
void refuse_light_of_other_users(const Instruments& instruments);

}  // namespace lightbench::daemon
