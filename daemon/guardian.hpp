#pragma once

#include <filesystem>

#include "common/descriptor.hpp"
#include "daemon/loop.hpp"

namespace lightbench::daemon {

/// The daemon's end of the guardian: a small process that turns the light off if the daemon dies or freezes.
/// The heartbeat comes from the loop, so it stops if the loop does.
class Guardian {
public:
    /// Returns once the guardian is watching.
    Guardian(const Loop& loop, std::filesystem::path bench, std::filesystem::path data);

    /// On the loop. It has told the guardian by the time it returns.
    void report(bool may_be_lit);

private:
    void start_process();
    Task<> beat();

    std::filesystem::path bench_;
    std::filesystem::path data_;
    Descriptor line_;
    int process_ = 0;
    bool may_be_lit_ = false;
};

/// The guardian's own life, with the daemon's heartbeat on standard input. Returns the exit status.
int guard(const std::filesystem::path& bench, const std::filesystem::path& data);

/// Opens a bench's sources and shutters, and turns them off. Returns the exit status.
int turn_lights_off(const std::filesystem::path& bench, const std::filesystem::path& data);

}  // namespace lightbench::daemon
