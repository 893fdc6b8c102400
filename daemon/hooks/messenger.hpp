#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>

#include "daemon/hooks/hook.hpp"

// The messenger is the process that calls the hooks. It outlives its daemon, so that it can finish what it was told,
// and tell of that daemon's death.
namespace lightbench::daemon {

/// The first message that the messenger needs. Each further one is news, with an "event" if hooks are to hear of it.
nlohmann::json briefing(const std::vector<Hook>& hooks, const std::string& bench);

/// The messenger's life. Its standard input is a socket with one JSON object in each packet. Returns the exit status.
int call_hooks(const std::filesystem::path& data);

}  // namespace lightbench::daemon
