#pragma once

#include "daemon/hooks/hook.hpp"

namespace lightbench::daemon {

/// A bench file as runs keep it. Whoever knows a hook's web address can post there, and runs are passed on to others.
/// So each address of a hook, also within a command, becomes "https://withheld". A file with none stays as it is.
std::string without_hook_addresses(std::string_view bench_file, const std::vector<Hook>& hooks);

}  // namespace lightbench::daemon
