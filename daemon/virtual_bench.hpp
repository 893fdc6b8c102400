#pragma once

#include "common/descriptor.hpp"
#include "daemon/bench/bench.hpp"

namespace lightbench::daemon {

/// Starts the bench file's virtual bench, or finds the one that runs. Does nothing for a real bench.
void start_virtual_bench(const BenchFile& bench);

/// The virtual bench stays while the descriptor is open.
Descriptor hold_virtual_bench(const BenchFile& bench);

}  // namespace lightbench::daemon
