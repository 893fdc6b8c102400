#pragma once

#include <filesystem>

namespace lightbench::cli {

/// A daemon that is still connecting its instruments takes no calls. So `stop` writes this file instead, and a command
/// that was waiting for the daemon goes no further if the file has changed meanwhile.
inline std::filesystem::path stop_mark_in(const std::filesystem::path& data) { return data / "stopped"; }

}  // namespace lightbench::cli
