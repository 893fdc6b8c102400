#pragma once

#include "common/descriptor.hpp"
#include "daemon/bench/bench.hpp"

namespace lightbench::daemon {

/// Starts the bench file's virtual bench, or finds the one that runs. Does nothing for a real bench.
void start_virtual_bench(const BenchFile& bench);

/// Nobody can reach into a virtual bench, so it makes the change that its operator has confirmed. Blocks. Does nothing
/// for a real bench.
void tell_virtual_operator(const BenchFile& bench, const std::string& selector, const std::string& choice);

/// A file that the virtual bench has read and that has changed since. It is asked, since the daemon never reads them.
std::optional<std::string> changed_file_of_virtual_bench(const BenchFile& bench);

/// The virtual bench stays while the descriptor is open.
Descriptor hold_virtual_bench(const BenchFile& bench);
/// Likewise by its folder, which it does not make. It holds nothing if there is none.
Descriptor hold_virtual_bench(const std::filesystem::path& folder);

bool virtual_bench_runs(const std::filesystem::path& folder);

}  // namespace lightbench::daemon
