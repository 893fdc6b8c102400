#pragma once

#include <cstdint>
#include <filesystem>
#include <mutex>
#include <string>

namespace lightbench::daemon::console {

class WebServer;

/// Opens and closes the console of a data folder. No port is open until somebody asks. The port and the token are kept
/// in the folder, so that tabs find the next daemon too. Thread-safe, and never destroyed.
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
        std::string token;
    };

    std::filesystem::path key_file() const { return data_ / "console" / "key"; }
    Key stored_key() const;
    bool listen(const Key& key);

    std::filesystem::path data_;
    std::mutex mutex_;
    WebServer* server_ = nullptr;
    Key serving_;
};

}  // namespace lightbench::daemon::console
