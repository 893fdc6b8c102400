#pragma once

#include <cstdint>
#include <filesystem>
#include <mutex>
#include <string>

#include "daemon/console/guard.hpp"

namespace lightbench::daemon::console {

class WebServer;

/// Opens and closes the console of a data folder. No port is open until somebody asks. The port and the secrets are
/// kept in the folder, so that open tabs find the next daemon too. Thread-safe, and never destroyed.
class Host {
public:
    struct Address {
        std::string url;
        std::string link;  ///< With the token.
    };

    explicit Host(const std::filesystem::path& data) : data_(std::filesystem::absolute(data)) {}

    /// With no port, the one that was used before, or else a free one.
    Address open(std::uint16_t port);
    /// Opens it if it was open under the last daemon. A failure is only logged, since the bench works without it.
    void reopen();
    void close();

private:
    struct Key {
        std::uint16_t port = 0;
        Secrets secrets;
    };

    std::filesystem::path key_file() const { return data_ / "console" / "key"; }
    Key stored_key() const;
    void store_key() const;
    std::string url() const;
    bool listen(std::uint16_t port, std::string restart_key);

    std::filesystem::path data_;
    std::mutex mutex_;
    WebServer* server_ = nullptr;
    Key serving_;
};

}  // namespace lightbench::daemon::console
