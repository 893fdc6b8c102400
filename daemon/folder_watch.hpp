#pragma once

#include <filesystem>
#include <functional>
#include <thread>

namespace lightbench::daemon {

/// Calls `on_loss` once, on a thread of its own, if `path` no longer leads to the file that it does now. The watch
/// ends with the thread.
std::jthread watch_for_loss(const std::filesystem::path& path, std::function<void()> on_loss);

}  // namespace lightbench::daemon
