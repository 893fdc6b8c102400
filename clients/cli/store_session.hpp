#pragma once

#include <filesystem>
#include <optional>

#include "clients/cli/session.hpp"

namespace lightbench::cli {

/// A new folder in the system's place for temporary files, removed with all that it holds.
class ScratchFolder {
public:
    ScratchFolder();
    ~ScratchFolder();
    ScratchFolder(const ScratchFolder&) = delete;
    ScratchFolder& operator=(const ScratchFolder&) = delete;

    const std::filesystem::path& path() const { return path_; }

private:
    std::filesystem::path path_;
};

/// The options that reach a data folder. Where it is read-only and no daemon serves it, they name a stand-in.
struct ReachedStore {
    explicit ReachedStore(const Options& given);

    std::optional<ScratchFolder> stand_in;
    Options options;
};

/// A session for a command that needs only the store, and so works on a read-only data folder too.
class StoreSession : private ReachedStore, public Session {
public:
    explicit StoreSession(const Options& given) : ReachedStore(given), Session(options) {}
};

}  // namespace lightbench::cli
