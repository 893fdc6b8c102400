#pragma once

#include <fcntl.h>
#include <unistd.h>

#include "common/descriptor.hpp"
#include "common/error.hpp"

namespace lightbench::store {

inline void sync_path(const std::filesystem::path& path, int (*how)(int) = ::fsync) {
    if (how(Descriptor::open(path, O_RDONLY).get()) != 0)
        throw os_error(Cause::storage, "cannot sync " + path.string());
}

/// Makes a folder, and those above it that are missing.
inline void make_folder(const std::filesystem::path& folder) {
    std::error_code code;
    std::filesystem::create_directories(folder, code);
    errno = code.value();
    if (code) throw os_error(Cause::storage, "cannot make " + folder.string());
}

}  // namespace lightbench::store
