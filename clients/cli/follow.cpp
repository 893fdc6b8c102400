#include "clients/cli/follow.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <atomic>

#include "clients/cli/interrupt.hpp"
#include "clients/cli/output.hpp"
#include "lightbench/v1/runs.grpc.pb.h"
#include "lightbench/v1/store.grpc.pb.h"

namespace lightbench::cli {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point then) { return std::chrono::duration<double>(Clock::now() - then).count(); }

/// On standard error: a bar that is redrawn on a terminal, and elsewhere a line now and then.
class ProgressBar {
public:
    explicit ProgressBar(const Following& following) : expected_(following.expected_seconds), silent_(following.json) {}
    ~ProgressBar() { clear(); }

    void show(const v1::Run& run) {
        if (run.status() != "running") {
            start_points_ = -1;
            return;
        }
        if (start_points_ < 0) {
            start_points_ = run.points();
            started_ = Clock::now();
        }
        if (silent_ || seconds_since(drawn_) < (terminal_ ? 0.1 : 5)) return;
        drawn_ = Clock::now();
        std::string line = fmt::format("run {}  {} points", run.run(), run.points());
        if (run.planned_points() > 0) {
            constexpr int width = 30;
            const double share = static_cast<double>(run.points()) / static_cast<double>(run.planned_points());
            const auto done = static_cast<double>(run.points() - start_points_);
            // The first points say little about the pace, so the forecast stands in for them.
            const double left =
                done < 3 ? expected_ * (1 - share)
                         : seconds_since(started_) / done * static_cast<double>(run.planned_points() - run.points());
            line = fmt::format("run {}  [{:<{}}]  {} of {} points, {} left", run.run(),
                               std::string(static_cast<std::size_t>(share * width), '#'), width, run.points(),
                               run.planned_points(), shown_duration(left));
        }
        fmt::print(stderr, "{}", terminal_ ? "\r" + line + "\033[K" : line + "\n");
    }

    void clear() const {
        if (terminal_ && !silent_) std::fputs("\r\033[K", stderr);
    }

private:
    double expected_;
    bool silent_;
    bool terminal_ = ::isatty(STDERR_FILENO) != 0;
    std::int64_t start_points_ = -1;
    Clock::time_point started_;
    Clock::time_point drawn_ = Clock::now();
};

/// Confirms the operator step when Enter is pressed, until it is dropped.
std::jthread confirm_on_enter(const Session& session, std::int64_t run) {
    // A key pressed earlier must not turn the light back on.
    ::tcflush(STDIN_FILENO, TCIFLUSH);
    return std::jthread([&session, run](const std::stop_token& stop) {
        for (pollfd keyboard{STDIN_FILENO, POLLIN, 0}; ::poll(&keyboard, 1, 50) <= 0;) {
            if (stop.stop_requested()) return;
        }
        try {
            char key = 0;
            if (::read(STDIN_FILENO, &key, 1) == 1) session.call(&v1::Runs::Stub::Confirm, run_request(run));
        } catch (const Error& error) {
            fmt::print(stderr, "{}\n", printable(error.what()));
        }
    });
}

/// Nobody asked for this pause, so nobody is about to end it.
bool needs_attention(const v1::Run& run) { return cause_named(run.cause()) == Cause::calibration; }

/// Two operator steps in a row may have the same text, and a watcher may miss the running between them.
auto stage_of(const v1::Run& run) {
    return std::tuple(run.status(), run.message(), run.prompt(), run.prompt().empty() ? 0 : run.points());
}

std::string how_to_go_on(const v1::Run& run) {
    // The message of a run whose data is lost has its own advice, since `resume` would refuse it.
    const bool is_lost = run.cause() == "storage" && run.message().find("start a new run") != std::string::npos;
    if (is_lost || (run.kind() != "plan" && run.kind() != "adaptive")) return "";
    if (run.kind() == "adaptive")
        return fmt::format("A script goes on with it through bench.attach({}).resume()", run.run());
    return fmt::format("'lightbench resume {}' goes on with it", run.run());
}

[[noreturn]] void report_stop(const v1::Run& run) {
    const std::string why =
        run.message().empty() ? "" : ": " + run.message().substr(0, run.message().find_last_not_of('.') + 1);
    throw Error(cause_named(run.cause()),
                fmt::format("run {} is {} after {} points{}", run.run(), run.status(), run.points(), why),
                how_to_go_on(run));
}

}  // namespace

void follow(const Session& session, const Following& following) {
    v1::WatchRequest request;
    request.set_run(following.run);
    request.set_first_point(following.first_point);
    request.set_without_points(!following.json);
    const auto context = session.new_context();
    const v1::Run first = session.call(&v1::Store::Stub::GetRun, run_request(following.run));
    std::atomic<bool> interrupted = false;
    std::optional<OnInterrupt> on_interrupt;
    if (following.in_charge) {
        on_interrupt.emplace([&] {
            interrupted = true;
            try {
                session.call(first.kind() == "calibration" ? &v1::Runs::Stub::Abort : &v1::Runs::Stub::Pause,
                             run_request(following.run));
            } catch (const Error& error) {
                fmt::print(stderr, "{}\n", printable(error.what()));
            }
        });
    }

    v1::Run run;
    ProgressBar bar(following);
    std::jthread keyboard;
    Clock::time_point called = Clock::now();
    const auto take = [&](const v1::Update& update) {
        if (update.has_points()) print_json(following.run, update.points());
        if (!update.has_run()) return;
        const bool changed = stage_of(update.run()) != stage_of(run);
        run = update.run();
        if (following.now_and_then && seconds_since(called) > 1) {
            called = Clock::now();
            bar.clear();
            following.now_and_then();
        }
        bar.show(run);
        if (!changed) return;
        keyboard = {};
        if (run.status() == "queued" && !run.message().empty())
            fmt::print(stderr, "Run {} is queued: {}.\n", run.run(), printable(run.message()));
        if (run.status() != "paused") return;
        bar.clear();
        if ((interrupted || needs_attention(run)) && run.prompt().empty()) {
            context->TryCancel();
        } else if (run.prompt().empty()) {
            fmt::print(stderr, "Run {0} is paused, with the light off. {1}.\n", run.run(), how_to_go_on(run));
        } else if (following.confirmed_by == Operator::virtual_one) {
            fmt::print(stderr, "The virtual operator: {}\n", printable(run.prompt()));
            session.call(&v1::Runs::Stub::Confirm, run_request(run.run()));
        } else {
            const bool by_key = following.in_charge && ::isatty(STDIN_FILENO) != 0;
            fmt::print(stderr, "The light is off. Operator: {}\nThen {}run 'lightbench confirm {}'.\n",
                       printable(run.prompt()), by_key ? "press Enter, or " : "", run.run());
            if (by_key) keyboard = confirm_on_enter(session, run.run());
        }
    };
    try {
        session.stream(&v1::Runs::Stub::Watch, request, take, context);
    } catch (const Error& error) {
        // Our own cancelling of a paused run's stream looks like a lost link.
        const bool is_own = (interrupted || needs_attention(run)) && run.status() == "paused";
        if (!is_own && error.cause() == Cause::link_lost)
            throw Error(error.cause(), error.problem(), how_to_go_on(first));
        if (!is_own) throw;
    }
    if (run.status() != "completed") report_stop(run);
}

}  // namespace lightbench::cli
