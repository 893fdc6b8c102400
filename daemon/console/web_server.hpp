#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include "daemon/console/guard.hpp"

namespace lightbench::daemon::console {

/// Serves the console's files over HTTP on loopback, and its calls over a WebSocket. It has a thread of its own, so no
/// browser can hold up the instruments' loop. It is never destroyed.
class WebServer {
public:
    /// `socket` is the daemon's own.
    explicit WebServer(const std::filesystem::path& socket);
    ~WebServer();

    /// Takes the place of any earlier port and secrets. If the port is taken it returns false, and nothing changes.
    bool listen(std::uint16_t port, const Secrets& secrets);
    /// Also ends every tab's link.
    void close();

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace lightbench::daemon::console
