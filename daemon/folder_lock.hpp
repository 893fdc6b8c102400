#pragma once

#include <filesystem>

#include "common/descriptor.hpp"

namespace lightbench::daemon {

/// Keeps a data folder to one daemon. The system frees it when its holder dies.
class FolderLock {
public:
    /// Makes the folder, and waits a few seconds for a holder that is on its way out.
    explicit FolderLock(const std::filesystem::path& folder);
    static bool is_held(const std::filesystem::path& folder);

private:
    Descriptor file_;
};

}  // namespace lightbench::daemon
