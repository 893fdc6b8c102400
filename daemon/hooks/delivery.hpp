#pragma once

#include <nlohmann/json.hpp>

#include "common/descriptor.hpp"
#include "daemon/hooks/hook.hpp"

namespace lightbench::daemon {

/// Runs the hook's command, or posts to its URL. It blocks for up to the hook's timeout, and throws if the hook fails.
/// The first 64 kB that a command prints go to `output`.
void deliver(const Hook& hook, const nlohmann::json& news, const Descriptor& output);

}  // namespace lightbench::daemon
