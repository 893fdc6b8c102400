#include "sim/bench/loop.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <cmath>
#include <mutex>

namespace lightbench::virtual_bench {
namespace {

namespace asio = boost::asio;

/// Lets one action run at a time.
struct Turns {
    std::mutex mutex;
    std::function<void()> observer;

    void take(const std::function<void()>& action) {
        const std::scoped_lock lock(mutex);
        action();
        if (observer) observer();
    }
};

struct Watch {
    asio::posix::stream_descriptor stream;
    std::function<void()> action;
    Turns& turns;
    bool wanted = true;
};

void await_input(const std::shared_ptr<Watch>& watch) {
    watch->stream.async_wait(asio::posix::descriptor_base::wait_read, [watch](boost::system::error_code error) {
        if (error) return;
        watch->turns.take([&] {
            if (watch->wanted) watch->action();
            if (watch->wanted) await_input(watch);
        });
    });
}

}  // namespace

Duration now() {
    return Duration::from_si(
        std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count());
}

struct Loop::State {
    Turns turns;
    asio::io_context io{1};
    asio::signal_set signals{io};
};

Loop::Loop() : state_(std::make_unique<State>()) {}
Loop::~Loop() = default;

Loop::Handle Loop::after(Duration delay, std::function<void()> action) {
    auto timer =
        std::make_shared<asio::steady_timer>(state_->io, std::chrono::microseconds(std::llround(delay / 1_us)));
    timer->async_wait([this, wanted = std::weak_ptr(timer), action = std::move(action)](boost::system::error_code) {
        state_->turns.take([&] {
            if (!wanted.expired()) action();
        });
    });
    return timer;
}

Loop::Handle Loop::when_readable(int descriptor, std::function<void()> action) {
    const auto watch = std::make_shared<Watch>(Watch{{state_->io, descriptor}, std::move(action), state_->turns});
    await_input(watch);
    return {watch.get(), [watch](void*) {
                watch->wanted = false;
                watch->stream.release();
            }};
}

void Loop::after_each(std::function<void()> observer) { state_->turns.observer = std::move(observer); }

void Loop::stop_on_signals() {
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) state_->signals.add(signal);
    state_->signals.async_wait([this](boost::system::error_code, int) { stop(); });
}

void Loop::run() {
    const auto keep_running = asio::require(state_->io.get_executor(), asio::execution::outstanding_work.tracked);
    state_->io.run();
}

void Loop::stop() { state_->io.stop(); }

void Loop::exclusively(const std::function<void()>& action) { state_->turns.take(action); }

}  // namespace lightbench::virtual_bench
