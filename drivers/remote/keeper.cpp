#include "drivers/remote/keeper.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <thread>

#include "common/error.hpp"

namespace lightbench::drivers::remote {
namespace {

using Party = ProcessLocks::Party;

/// A sound driver turns its light off at once, but a vendor's library can take seconds to close.
constexpr Duration time_to_end = 10_s;
constexpr int hang_signal = SIGUSR1;
constexpr int unused_signal = SIGUSR2;

struct flock lock_of(Party party, short type) {
    return {.l_type = type, .l_whence = SEEK_SET, .l_start = static_cast<off_t>(party), .l_len = 1};
}

sigset_t set_of(std::initializer_list<int> signals) {
    sigset_t set;
    ::sigemptyset(&set);
    for (const int signal : signals) ::sigaddset(&set, signal);
    return set;
}

[[noreturn]] void become_driver(const ProcessLocks& locks, int lifeline, const std::filesystem::path& folder,
                                char** command) {
    ::setpgid(0, 0);
    locks.take(Party::driver);
    ::fcntl(locks.descriptor(), F_SETFD, 0);
    // Should the keeper be killed, its end of this pipe closes, and the kernel sends the whole group a SIGTERM.
    ::fcntl(lifeline, F_SETFD, 0);
    ::fcntl(lifeline, F_SETOWN, -::getpid());
    ::fcntl(lifeline, F_SETSIG, SIGTERM);
    ::fcntl(lifeline, F_SETFL, O_ASYNC);
    // What a daemon or a guardian ignores would stay ignored.
    for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_DFL);
    const sigset_t none = set_of({});
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
    if (::chdir(folder.c_str()) == 0) ::execvp(command[0], command);
    fmt::print(stderr, "cannot start {}: {}\n", command[0], std::strerror(errno));
    std::_Exit(127);
}

/// It is not reaped yet, so the number of its group stays its own.
bool has_ended(int driver) {
    siginfo_t ending{};
    return ::waitid(P_PID, driver, &ending, WEXITED | WNOHANG | WNOWAIT) != 0 || ending.si_pid != 0;
}

/// Returns the driver's status, as `waitpid` gives it.
int end_group(int driver, Duration patience) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(patience.si());
    ::kill(-driver, SIGTERM);
    ::kill(-driver, SIGCONT);
    const sigset_t child_ended = set_of({SIGCHLD});
    int own_status = 0;
    for (int status = 0, ended = 0; (ended = ::waitpid(-driver, &status, WNOHANG)) >= 0;) {
        if (ended == driver) own_status = status;
        if (ended > 0) continue;
        if (std::chrono::steady_clock::now() > deadline) ::kill(-driver, SIGKILL);
        const timespec moment{.tv_nsec = 50'000'000};
        ::sigtimedwait(&child_ended, nullptr, &moment);
    }
    return own_status;
}

}  // namespace

ProcessLocks::ProcessLocks(const std::filesystem::path& socket)
    : file_(::open((socket.string() + ".lock").c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)) {
    if (!file_) {
        throw os_error(Cause::bad_input, "cannot write beside " + socket.string(),
                       "Give the driver an address in a folder that the daemon's user can write to");
    }
}

bool ProcessLocks::join() const {
    struct flock lock = lock_of(Party::users, F_RDLCK);
    return ::fcntl(file_.get(), F_OFD_SETLK, &lock) == 0;
}

// These locks belong to a process: they name it, last through its `exec`, and do not pass to its children.
bool ProcessLocks::take(Party party) const {
    struct flock lock = lock_of(party, F_WRLCK);
    return ::fcntl(file_.get(), F_SETLK, &lock) == 0;
}

std::optional<int> ProcessLocks::process_of(Party party) const {
    struct flock lock = lock_of(party, F_WRLCK);
    const bool is_held = ::fcntl(file_.get(), F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    return is_held && lock.l_pid > 1 ? std::optional(lock.l_pid) : std::nullopt;
}

void report_hang(int keeper) { ::kill(keeper, hang_signal); }

int keep(const std::filesystem::path& folder, const std::filesystem::path& socket, char** command) try {
    // The SIGTERM that ends a daemon by its name must leave the driver there to turn the light off.
    const sigset_t blocked = set_of({SIGCHLD, hang_signal, unused_signal, SIGTERM, SIGINT, SIGHUP});
    ::sigprocmask(SIG_SETMASK, &blocked, nullptr);
    std::signal(SIGCHLD, SIG_DFL);
    const ProcessLocks locks(socket);
    if (!locks.take(Party::keeper)) return 0;
    // The command may be a script whose child is the true driver.
    ::prctl(PR_SET_CHILD_SUBREAPER, 1);
    std::array<int, 2> lifeline{};
    const int driver = ::pipe2(lifeline.data(), O_CLOEXEC) == 0 ? ::fork() : -1;
    if (driver < 0) throw os_error(Cause::internal, "cannot start a process");
    if (driver == 0) {
        ::setenv("LIGHTBENCH_ADDRESS", ("unix:" + socket.string()).c_str(), 1);
        become_driver(locks, lifeline[0], folder, command);
    }
    ::setpgid(driver, driver);

    std::thread([file = locks.descriptor()] {
        struct flock lock = lock_of(Party::users, F_WRLCK);
        while (::fcntl(file, F_SETLKW, &lock) != 0 && errno == EINTR) continue;
        ::kill(::getpid(), unused_signal);
    }).detach();
    const sigset_t news = set_of({SIGCHLD, hang_signal, unused_signal});
    int latest = 0;
    while (latest != hang_signal && latest != unused_signal && !has_ended(driver))
        latest = ::sigwaitinfo(&news, nullptr);
    const bool hangs = latest == hang_signal;
    if (hangs) fmt::print(stderr, "lightbenchd: the driver does not answer, and is being ended\n");
    const int status = end_group(driver, hangs ? time_to_end_a_hang : time_to_end);
    if (WIFSIGNALED(status))
        fmt::print(stderr, "lightbenchd: the driver was ended by a signal: {}\n", ::strsignal(WTERMSIG(status)));
    // Destructors would race with the thread that waits for the users to go.
    std::_Exit(0);
} catch (const Error& error) {
    fmt::print(stderr, "lightbenchd: {}\n", error.what());
    return 1;
}

}  // namespace lightbench::drivers::remote
