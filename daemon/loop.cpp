#include "daemon/loop.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <future>
#include <thread>

#include "daemon/loop_thread.hpp"

namespace lightbench::daemon {

namespace asio = boost::asio;

struct Loop::State {
    asio::io_context context{1};
    Executor executor = context.get_executor();
    asio::executor_work_guard<asio::io_context::executor_type> busy = asio::make_work_guard(context);
    // Two more than there are cores, since some wait for the disk.
    asio::thread_pool workers{std::thread::hardware_concurrency() + 2};
    std::jthread thread{[this] {
        mark_as_loop_thread();
        context.run();
    }};
};

Loop::Loop() : state_(std::make_unique<State>()) {}

Loop::~Loop() { state_->context.stop(); }

const Executor& Loop::executor() const { return state_->executor; }

void Loop::post(std::function<void()> action) const { asio::post(state_->context, std::move(action)); }

void Loop::start(Task<> task) const {
    asio::co_spawn(executor(), std::move(task), [](const std::exception_ptr& failure) {
        // Dying is safer than going on without the task: the guardian takes over, and the run can be resumed.
        if (failure) std::rethrow_exception(failure);
    });
}

void Loop::work(std::function<void()> action) const {
    asio::post(state_->workers, [action = std::move(action)] {
        // On Linux a thread has a priority of its own.
        [[maybe_unused]] thread_local const int lowered = ::nice(3);
        action();
    });
}

void Loop::wait(Task<> task) const {
    assert_off_loop();
    std::promise<void> outcome;
    std::future<void> done = outcome.get_future();
    asio::co_spawn(executor(), std::move(task),
                   [outcome = std::move(outcome)](const std::exception_ptr& failure) mutable {
                       failure ? outcome.set_exception(failure) : outcome.set_value();
                   });
    done.get();
}

}  // namespace lightbench::daemon
