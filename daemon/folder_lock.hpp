#pragma once

#include <filesystem>

#include "common/descriptor.hpp"

namespace lightbench::daemon {

/// Keeps a data folder to one daemon, and its instruments to one guardian. The system frees it when its holder dies.
class FolderLock {
public:
    enum class Role { daemon, guardian };

    /// Makes the folder, and waits a few seconds for a holder that is on its way out.
    FolderLock(const std::filesystem::path& folder, Role role);
    static bool is_held(const std::filesystem::path& folder, Role role);

private:
    Descriptor file_;
};

}  // namespace lightbench::daemon
