#include "daemon/guardian.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "common/process.hpp"
#include "daemon/bench/bench.hpp"
#include "daemon/bench/switch_off.hpp"
#include "daemon/folder_lock.hpp"
#include "daemon/log.hpp"
#include "daemon/virtual_bench.hpp"

namespace lightbench::daemon {
namespace {

constexpr char lit_beat = 'L';
constexpr char dark_beat = 'D';
constexpr Duration beat_interval = 100_ms;
constexpr int frozen_after_ms = 1800;
constexpr Duration longest_effort = 600_s;

/// Returns once the daemon is gone, and says whether it may have left light on.
bool outlive(int daemon) {
    bool may_be_lit = false;
    for (;;) {
        pollfd line{STDIN_FILENO, POLLIN, 0};
        const int ready = ::poll(&line, 1, frozen_after_ms);
        if (ready == 0 && may_be_lit) {
            ::syscall(SYS_pidfd_send_signal, daemon, SIGKILL, nullptr, 0);
            log_alarm("the daemon froze with light on, and has been ended");
            // It holds the ports until it has gone.
            pollfd gone{daemon, POLLIN, 0};
            ::poll(&gone, 1, 500);
            return true;
        }
        if (ready <= 0) continue;
        char beat = 0;
        if (::read(STDIN_FILENO, &beat, 1) <= 0) return may_be_lit;
        may_be_lit = beat == lit_beat;
    }
}

/// Tries until the instrument confirms it, or a new daemon takes over.
Task<> extinguish(Instrument& instrument, std::filesystem::path data, Duration effort, std::shared_ptr<bool> all_dark) {
    const Duration deadline = monotonic_now() + effort;
    for (int attempt = 0;; ++attempt) {
        try {
            co_await instrument.connect();
            co_await switch_off(instrument);
            co_return;
        } catch (const Error& error) {
            if (attempt % 100 == 1) warn_of_light(error);
        }
        if (attempt == 1) let_go_of_pipe();
        const bool relieved = attempt >= 10 && FolderLock::is_held(data, FolderLock::Role::daemon);
        if (relieved || monotonic_now() > deadline || !std::filesystem::exists(data)) break;
        co_await sleep_for(50_ms);
    }
    *all_dark = false;
}

int extinguish_all(const Loop& loop, const BenchFile& bench, const std::filesystem::path& data, Duration effort) {
    const auto all_dark = std::make_shared<bool>(true);
    std::vector<Task<>> tasks;
    tasks.reserve(bench.instruments.size());
    for (const auto& instrument : bench.instruments) tasks.push_back(extinguish(*instrument, data, effort, all_dark));
    loop.wait(together(std::move(tasks)));
    return *all_dark ? 0 : 1;
}

}  // namespace

Guardian::Guardian(const Loop& loop, std::filesystem::path bench, std::filesystem::path data)
    : bench_(std::move(bench)), data_(std::move(data)) {
    start_process();
    if (read_text(line_, "\n").empty()) throw Error(Cause::internal, "the guardian did not start", "See the log");
    loop.start(beat());
}

void Guardian::start_process() {
    auto [ours, theirs] = socket_pair();
    process_ = spawn(sibling_program("lightbenchd"), {"--guard", "--bench", bench_, "--data", data_},
                     {{STDIN_FILENO, theirs.get()}, {STDOUT_FILENO, theirs.get()}});
    line_ = std::move(ours);
}

void Guardian::report(bool may_be_lit) {
    may_be_lit_ = may_be_lit;
    ::send(line_.get(), may_be_lit ? &lit_beat : &dark_beat, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

Task<> Guardian::beat() {
    for (;;) {
        if (::waitpid(process_, nullptr, WNOHANG) != 0) {
            log_warning("the guardian has died, and is being started again");
            try {
                start_process();
            } catch (const Error& error) {
                log_alarm(error.what());
            }
        }
        report(may_be_lit_);
        co_await sleep_for(beat_interval);
    }
}

int guard(const std::filesystem::path& bench, const std::filesystem::path& data) {
    for (const int signal : {SIGTERM, SIGINT, SIGHUP}) std::signal(signal, SIG_IGN);
    const Descriptor daemon(static_cast<int>(::syscall(SYS_pidfd_open, ::getppid(), 0)));
    const FolderLock lock(data, FolderLock::Role::guardian);
    // Read now, while the file is the one that the daemon read. These are never destroyed, since the process just
    // exits.
    const Loop& loop = *new Loop;
    const BenchFile& lights = *new BenchFile(bench, data, loop.executor(), true);
    const Descriptor virtual_bench = hold_virtual_bench(lights);
    ::send(STDOUT_FILENO, "\n", 1, MSG_NOSIGNAL);
    return outlive(daemon.get()) ? extinguish_all(loop, lights, data, longest_effort) : 0;
}

int turn_lights_off(const std::filesystem::path& bench, const std::filesystem::path& data) {
    if (FolderLock::is_held(data, FolderLock::Role::daemon)) {
        throw Error(Cause::busy, "a daemon has the instruments", "Use 'lightbench stop'");
    }
    const FolderLock lock(data, FolderLock::Role::guardian);
    const Loop& loop = *new Loop;
    return extinguish_all(loop, *new BenchFile(bench, data, loop.executor(), true), data, 5_s);
}

}  // namespace lightbench::daemon
