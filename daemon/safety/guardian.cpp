#include "daemon/safety/guardian.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "common/process.hpp"
#include "daemon/log.hpp"
#include "daemon/loop_thread.hpp"
#include "daemon/safety/extinguisher.hpp"

namespace lightbench::daemon {
namespace {

constexpr char lit_beat = 'L';
constexpr char dark_beat = 'D';
constexpr Duration beat_interval = 100_ms;
constexpr int frozen_after_beats = 18;
constexpr int frozen_after_ms = 1800;
constexpr int longest_unguarded_beats = 28;
constexpr int longest_start_beats = 100;
constexpr int beats_between_starts = 10;

/// Answers the daemon's beats. Returns once the daemon is gone, and says whether it may have left light on.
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
        ::send(STDOUT_FILENO, "\n", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    }
}

}  // namespace

Guardian::Guardian(const Loop& loop, std::filesystem::path data, std::vector<LightNote> notes,
                   std::vector<LightNote> movers)
    : data_(std::move(data)), notes_(std::move(notes)), movers_(std::move(movers)) {
    start_process();
    ::send(line_.get(), &dark_beat, 1, MSG_NOSIGNAL);
    if (read_text(line_, "\n").empty()) throw Error(Cause::internal, "the guardian did not start", "See the log");
    loop.start(beat());
}

void Guardian::start_process() {
    auto [ours, theirs] = socket_pair();
    process_ = start_guardian(data_, notes_, theirs, movers_);
    line_ = std::move(ours);
}

void Guardian::report(bool may_be_lit) {
    assert_on_loop();
    may_be_lit_ = may_be_lit;
    ::send(line_.get(), may_be_lit ? &lit_beat : &dark_beat, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

Guardian::State Guardian::state() const {
    if (start_failed_ || beats_unanswered_ > longest_unguarded_beats) return State::missing;
    return has_answered_ ? State::watching : State::starting;
}

void Guardian::dismiss() const {
    assert_on_loop();
    for (const LightNote& mover : movers_) mover.settle();
    if (may_be_lit_) return;
    for (const LightNote& note : notes_) note.settle();
}

void Guardian::listen() {
    ++beats_unanswered_;
    ++beats_since_start_;
    for (std::array<char, 256> answers{}; ::recv(line_.get(), answers.data(), answers.size(), MSG_DONTWAIT) > 0;) {
        beats_unanswered_ = 0;
        has_answered_ = true;
        start_failed_ = false;
    }
}

void Guardian::replace_if_gone() {
    if (process_ != 0 && ::waitpid(process_, nullptr, WNOHANG) == 0) {
        const bool frozen =
            has_answered_ ? beats_unanswered_ > frozen_after_beats : beats_since_start_ > longest_start_beats;
        if (frozen) ::kill(process_, SIGKILL);
        return;
    }
    if (std::exchange(process_, 0) != 0) {
        if (has_answered_) log_warning("the guardian has died, and is being started again");
        start_failed_ = !std::exchange(has_answered_, false);
    }
    if (start_failed_ && beats_since_start_ < beats_between_starts) return;
    beats_since_start_ = 0;
    try {
        start_process();
    } catch (const Error& error) {
        if (!std::exchange(start_failed_, true)) log_alarm(error.what());
    }
}

Task<> Guardian::beat() {
    for (;;) {
        listen();
        replace_if_gone();
        report(may_be_lit_);
        co_await sleep_for(beat_interval);
    }
}

int guard(const std::filesystem::path& data, const std::vector<int>& notes, const std::vector<int>& movers) {
    for (const int signal : {SIGTERM, SIGINT, SIGHUP}) std::signal(signal, SIG_IGN);
    const bool has_daemon = ::isfdtype(STDIN_FILENO, S_IFSOCK) == 1;
    const Descriptor daemon(static_cast<int>(::syscall(SYS_pidfd_open, ::getppid(), 0)));
    // Never destroyed, since the process just exits.
    Extinguisher& extinguisher = *new Extinguisher(data, has_daemon);
    for (const int descriptor : notes) {
        if (auto note = LightNote::read(Descriptor(descriptor))) extinguisher.add(std::move(*note));
    }
    for (const int descriptor : movers) {
        if (auto note = LightNote::read(Descriptor(descriptor))) extinguisher.add_mover(std::move(*note));
    }
    if (has_daemon) {
        extinguisher.prepare();
        if (!outlive(daemon.get())) extinguisher.settle_all();
    }
    return extinguisher.run() ? 0 : 1;
}

}  // namespace lightbench::daemon
