#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include "common/error.hpp"

namespace lightbench::testing {

/// Where the programs are. Test programs lie in build/tests/bin.
inline std::filesystem::path programs_folder() {
    return std::filesystem::canonical("/proc/self/exe").parent_path().parent_path().parent_path() / "bin";
}

/// The checkout, which holds the build folder.
inline std::filesystem::path source_folder() { return programs_folder().parent_path().parent_path(); }

class ScratchFolder {
public:
    ScratchFolder() {
        std::string pattern = std::filesystem::temp_directory_path() / "lightbench-XXXXXX";
        path_ = ::mkdtemp(pattern.data());
    }
    ScratchFolder(const ScratchFolder&) = delete;
    ScratchFolder& operator=(const ScratchFolder&) = delete;
    ~ScratchFolder() { std::filesystem::remove_all(path_); }

    const std::filesystem::path& path() const { return path_; }

    std::filesystem::path write(const std::string& name, std::string_view bytes) const {
        std::ofstream(path_ / name, std::ios::binary) << bytes;
        return path_ / name;
    }

private:
    std::filesystem::path path_;
};

/// The message with which `action` is refused; empty if it succeeds.
template <class Action>
std::string refusal(Action action) {
    try {
        action();
    } catch (const Error& error) {
        return error.what();
    }
    return {};
}

}  // namespace lightbench::testing
