#pragma once

#include <span>
#include <string>

#include "daemon/store/reader.hpp"

namespace lightbench::daemon {

/// One self-contained HTML page about `runs`. Its size and the memory that it takes do not grow with the runs' length.
std::string render_report(store::Reader& reader, std::span<const std::int64_t> asked);

}  // namespace lightbench::daemon
