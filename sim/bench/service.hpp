#pragma once

#include <filesystem>

#include "common/units.hpp"

namespace lightbench::virtual_bench {

/// Serves `file` in `folder` until a signal comes or the folder is deleted.
void serve(const std::filesystem::path& file, const std::filesystem::path& folder);

/// Returns once a process of its own serves `file` in `folder`: the one that is there, or a new one in its place.
/// That process also ends after `idle_limit` with no client.
void serve_detached(const std::filesystem::path& file, const std::filesystem::path& folder, Duration idle_limit);

/// One instrument, named "instrument". Prints its port, and then its events. `control` may be empty.
void emulate(const std::string& driver, bool tcp, double time_factor, const std::filesystem::path& control);

}  // namespace lightbench::virtual_bench
