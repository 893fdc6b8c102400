#pragma once

#include <filesystem>

#include "common/descriptor.hpp"

namespace lightbench::daemon {

/// Lets the guardians of earlier daemons and a daemon that is starting take turns at the ports. It works by locks in
/// the data folder, which end with this object or its process. Where the folder has gone, nobody waits.
class Handover {
public:
    explicit Handover(const std::filesystem::path& data);

    /// For a daemon: says that it is starting, and waits some seconds for the guardians to close their ports.
    void ask_for_ports() const;

    // For a guardian.
    void hold_ports() const;
    void release_ports() const;
    bool daemon_is_starting() const;

private:
    Descriptor file_;
};

}  // namespace lightbench::daemon
