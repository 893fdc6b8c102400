#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "common/descriptor.hpp"

// The benches that this user's daemons serve on this machine, whatever their data folders. Each has a file in
// $XDG_STATE_HOME/lightbench/HOST, which its daemon keeps locked.
namespace lightbench {

struct RegisteredBench {
    std::filesystem::path data;
    std::filesystem::path bench;
    /// The network addresses and sockets of its instruments, which unlike serial ports cannot be locked themselves.
    std::vector<std::string> endpoints;
    bool is_served = true;  ///< False once its daemon has gone.
};

/// The bench counts as served while the descriptor is open. Throws `busy` if a bench of another data folder has one of
/// the endpoints, and `storage` if the registry cannot be written.
Descriptor register_bench(const RegisteredBench& bench);

/// Those that are served, and those whose daemon left light that is not confirmed off. The rest are forgotten.
std::vector<RegisteredBench> registered_benches();

/// The served bench that has `endpoint`, unless its data folder is `own_data`.
std::optional<RegisteredBench> bench_that_drives(const std::string& endpoint, const std::filesystem::path& own_data);

/// Throws `busy`, naming the bench, if another data folder's has one of `endpoints`.
void refuse_endpoints_in_use(const std::vector<std::string>& endpoints, const std::filesystem::path& own_data);

std::string host_name();

}  // namespace lightbench
