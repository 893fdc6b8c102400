#include "daemon/console/host.hpp"

#include <fmt/format.h>

#include <fstream>

#include "common/error.hpp"
#include "common/secret_file.hpp"
#include "daemon/console/guard.hpp"
#include "daemon/console/web_server.hpp"
#include "daemon/log.hpp"

namespace lightbench::daemon::console {
namespace {

namespace fs = std::filesystem;

constexpr std::uint16_t first_port = 7430;
constexpr std::uint16_t last_port = 7529;

}  // namespace

/// Empty if there is none, or if others could have read it.
Host::Key Host::stored_key() const {
    const fs::path path = key_file();
    Key key;
    std::ifstream(path) >> key.port >> key.secrets.token >> key.secrets.restart_key;
    if (key.port == 0) return {};
    if (key.secrets.restart_key.size() != random_secret().size()) key.secrets.restart_key = random_secret();
    const bool is_private =
        (fs::status(path).permissions() & (fs::perms::group_all | fs::perms::others_all)) == fs::perms::none;
    return is_private ? key : Key();
}

void Host::store_key() const {
    const Secrets& secrets = serving_.secrets;
    write_secret_file(key_file(), fmt::format("{} {}\n{}\n", serving_.port, secrets.token, secrets.restart_key));
}

std::string Host::url() const { return fmt::format("http://{}:{}/", serving_.secrets.host, serving_.port); }

bool Host::listen(std::uint16_t port, std::string restart_key) {
    const Key key{port, {random_secret(), std::move(restart_key), fresh_host()}};
    if (server_ == nullptr) server_ = new WebServer(data_ / "lightbench.sock");
    if (key.port == 0 || !server_->listen(key.port, key.secrets)) return false;
    serving_ = key;
    log_info("the console is at " + url());
    return true;
}

Host::Address Host::open(std::uint16_t port) {
    const std::lock_guard lock(mutex_);
    const Key stored = stored_key();
    bool is_open = serving_.port != 0 && (port == 0 || port == serving_.port);
    if (!is_open && (port == 0 || port == stored.port)) is_open = listen(stored.port, stored.secrets.restart_key);
    // A restart key never moves to another port: whatever has the old one could pass a tab's proof on to us.
    for (int next = port != 0 ? port : first_port; !is_open && next <= (port != 0 ? port : last_port); ++next)
        is_open = listen(static_cast<std::uint16_t>(next), random_secret());
    if (!is_open) {
        throw Error(Cause::busy, fmt::format("cannot listen on port {}", port != 0 ? port : first_port),
                    "Choose one that is free, with --port");
    }
    store_key();
    return {url(), url() + "#token=" + serving_.secrets.token};
}

void Host::reopen() {
    const std::lock_guard lock(mutex_);
    try {
        const Key stored = stored_key();
        if (stored.port == 0 || serving_.port != 0) return;
        if (listen(stored.port, stored.secrets.restart_key)) return store_key();
        log_warning(fmt::format("the console's port {} is taken: 'lightbench console' finds another", stored.port));
    } catch (const std::exception& error) {
        log_warning(std::string("the console could not be opened again: ") + error.what());
    }
}

void Host::close() {
    const std::lock_guard lock(mutex_);
    if (server_ != nullptr) server_->close();
    serving_ = {};
    fs::remove(key_file());
}

}  // namespace lightbench::daemon::console
