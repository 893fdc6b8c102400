#include "daemon/guests.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>

#include <algorithm>
#include <cstdio>

#include "daemon/log.hpp"

namespace lightbench::daemon {
namespace {

constexpr int look_interval_ms = 20;

/// The console's tabs go with the owner: whoever ends `lightbench console` expects its runs to stop.
bool goes_with(const std::string& owner, const std::string& client) {
    return client == owner || client.starts_with("console tab ");
}

/// The queue first, so that a run which starts meanwhile is not missed.
std::vector<std::shared_ptr<PreparedRun>> orders_of(Daemon& daemon) {
    if (!daemon.has_bench()) return {};
    Controller& controller = daemon.controller();
    std::vector<std::shared_ptr<PreparedRun>> orders;
    std::vector<store::RunId> runs = controller.engine.queue();
    runs.push_back(daemon.loop.call([&] { return controller.control.run(); }));
    for (const store::RunId run : runs) {
        if (auto prepared = controller.engine.find(run)) orders.push_back(std::move(prepared));
    }
    return orders;
}

void dismiss(Daemon& daemon, const std::string& owner) {
    if (!daemon.has_bench()) return;
    const Error why(Cause::cancelled, "the command that started the daemon has ended");
    for (const auto& prepared : orders_of(daemon)) {
        if (goes_with(owner, prepared->client))
            daemon.controller().engine.end(prepared->run, store::Status::interrupted, why);
    }
    Control& control = daemon.controller().control;
    const std::string holder = daemon.loop.call([&] { return control.holder(); });
    if (goes_with(owner, holder)) daemon.loop.wait(control.release(holder));
}

}  // namespace

void serve_guests(Daemon& daemon, const std::string& owner, const Descriptor& signals) {
    // Never closed: a client that comes too late waits at this lock until the process has gone, and starts another.
    const int folder = ::open(daemon.store.folder().c_str(), O_RDONLY | O_CLOEXEC);
    const auto is_wanted = [&] {
        if (::flock(folder, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return true;
        if (std::ranges::all_of(orders_of(daemon),
                                [&](const auto& prepared) { return goes_with(owner, prepared->client); }))
            return false;
        ::flock(folder, LOCK_UN);
        return true;
    };
    if (!is_wanted()) return;
    try {
        dismiss(daemon, owner);
    } catch (const Error&) {
        // Shutting down tries again to turn the light off, and reports it.
        return;
    }
    let_go_of_pipe();
    std::puts("staying");
    std::fflush(stdout);
    for (pollfd stop{signals.get(), POLLIN, 0}; ::poll(&stop, 1, look_interval_ms) <= 0 && is_wanted();) continue;
}

}  // namespace lightbench::daemon
