#pragma once

#include <filesystem>

// A daemon needs a folder for its lock and its socket. For a data folder that is read-only it is given a temporary one,
// with a link to the real one, and then reads the store there.
namespace lightbench {

inline std::filesystem::path read_only_store_link(const std::filesystem::path& stand_in) {
    return stand_in / "read-only-store";
}

inline bool stands_in_for_read_only_store(const std::filesystem::path& folder) {
    std::error_code absent;
    return std::filesystem::is_symlink(read_only_store_link(folder), absent);
}

}  // namespace lightbench
