#include "drivers/task.hpp"

#include <algorithm>
#include <boost/asio/as_tuple.hpp>
#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <filesystem>
#include <mutex>
#include <thread>

namespace lightbench {
namespace {

namespace asio = boost::asio;

constexpr Duration for_ever = 1e9_s;

std::chrono::nanoseconds to_chrono(Duration time) {
    return std::chrono::nanoseconds(static_cast<std::int64_t>(std::min(time, for_ever).si() * 1e9));
}

/// Cancels the jobs when the task that started them ends, however it ends.
struct CancelOnExit {
    std::vector<Job> jobs;
    ~CancelOnExit() {
        for (const Job& job : jobs) job.cancel();
    }
};

struct Presence {
    std::mutex mutex;
    bool waiting = true;
};

struct Group {
    Signal changed;
    std::size_t running;
    std::exception_ptr failure;
};

Task<> run_in_group(Task<> task, std::shared_ptr<Group> group) {
    try {
        co_await std::move(task);
    } catch (...) {
        if (!group->failure) group->failure = std::current_exception();
    }
    --group->running;
    group->changed.notify();
}

}  // namespace

Duration monotonic_now() {
    return Duration::from_si(
        std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count());
}

Task<> sleep_for(Duration time) {
    if (time <= 0_s) co_return;
    asio::steady_timer timer(co_await asio::this_coro::executor, to_chrono(time));
    co_await timer.async_wait(asio::use_awaitable);
}

Error to_error(const std::exception_ptr& failure) {
    try {
        std::rethrow_exception(failure);
    } catch (const Error& error) {
        return error;
    } catch (const boost::system::system_error& error) {
        if (error.code() == asio::error::operation_aborted) return {Cause::cancelled, "cancelled"};
        return {Cause::link_lost, error.code().message(), "Check the cable and the instrument's power"};
    } catch (const std::filesystem::filesystem_error& error) {
        errno = error.code().value();
        return os_error(Cause::storage, "the daemon cannot use " + error.path1().string(),
                        "Name a place that the daemon's user can reach");
    } catch (const std::bad_alloc&) {
        return {Cause::too_large, "out of memory"};
    } catch (const std::exception& error) {
        return {Cause::internal, error.what()};
    }
}

struct Signal::Waiters {
    Executor executor;
    std::vector<asio::steady_timer*> timers;
};

Signal::Signal(const Executor& executor) : waiters_(std::make_shared<Waiters>(Waiters{executor, {}})) {}

Task<> Signal::wait() const { return wait(for_ever); }

Task<> Signal::wait(Duration limit) const {
    asio::steady_timer timer(waiters_->executor, to_chrono(limit));
    waiters_->timers.push_back(&timer);
    const std::shared_ptr<void> listed(&timer, [waiters = waiters_](auto* own) { std::erase(waiters->timers, own); });
    co_await timer.async_wait(asio::as_tuple(asio::use_awaitable));
    const auto cancellation = co_await asio::this_coro::cancellation_state;
    if (cancellation.cancelled() != asio::cancellation_type::none) {
        throw boost::system::system_error(asio::error::operation_aborted);
    }
}

void Signal::notify() const {
    for (asio::steady_timer* timer : waiters_->timers) timer->cancel();
}

struct Job::State {
    explicit State(const Executor& executor) : ended(executor) {}

    asio::cancellation_signal cancellation;
    Signal ended;
    bool done = false;
    std::exception_ptr failure;
};

Job::Job(const Executor& executor, Task<> task) : state_(std::make_shared<State>(executor)) {
    asio::co_spawn(
        executor, std::move(task),
        asio::bind_cancellation_slot(state_->cancellation.slot(), [state = state_](std::exception_ptr failure) {
            state->done = true;
            state->failure = std::move(failure);
            state->ended.notify();
        }));
}

void Job::cancel() const {
    if (!state_->done) state_->cancellation.emit(asio::cancellation_type::terminal);
}

bool Job::done() const { return state_->done; }

Task<bool> Job::wait(Duration limit) const {
    const auto state = state_;
    if (!state->done) co_await state->ended.wait(limit);
    co_return state->done;
}

Task<> Job::result() const {
    const auto state = state_;
    while (!state->done) co_await state->ended.wait();
    if (state->failure) std::rethrow_exception(state->failure);
}

Task<> within(Duration limit, std::string waiting_for, Task<> task) {
    const Job job(co_await asio::this_coro::executor, std::move(task));
    const CancelOnExit guard{{job}};
    const bool in_time = co_await job.wait(limit);
    if (!in_time) {
        job.cancel();
        co_await job.wait(20_ms);
        throw Error(Cause::timeout, waiting_for + " took over " + to_string(limit),
                    "Check the instrument and its link");
    }
    co_await job.result();
}

Task<> together(std::vector<Task<>> tasks) {
    if (tasks.size() == 1) co_return co_await std::move(tasks.front());
    const Executor executor = co_await asio::this_coro::executor;
    const auto group = std::make_shared<Group>(Group{Signal(executor), tasks.size(), nullptr});
    CancelOnExit guard;
    for (Task<>& task : tasks) guard.jobs.emplace_back(executor, run_in_group(std::move(task), group));
    while (group->running > 0 && !group->failure) co_await group->changed.wait();
    if (group->failure) std::rethrow_exception(group->failure);
}

Task<> off_loop(std::function<void()> work) {
    const Executor executor = co_await asio::this_coro::executor;
    const auto group = std::make_shared<Group>(Group{Signal(executor), 1, nullptr});
    // Once the caller has gone, so may its loop.
    const auto caller = std::make_shared<Presence>();
    const std::shared_ptr<Presence> leaving(caller.get(), [](Presence* own) {
        const std::scoped_lock lock(own->mutex);
        own->waiting = false;
    });
    std::thread([work = std::move(work), group, executor, caller] {
        std::exception_ptr failure;
        try {
            work();
        } catch (...) {
            failure = std::current_exception();
        }
        const std::scoped_lock lock(caller->mutex);
        if (!caller->waiting) return;
        asio::post(executor, [group, failure] {
            group->running = 0;
            group->failure = failure;
            group->changed.notify();
        });
    }).detach();
    while (group->running > 0) co_await group->changed.wait();
    if (group->failure) std::rethrow_exception(group->failure);
}

Task<Turnstile::Turn> Turnstile::enter(Priority priority) {
    const auto yields = [](const Ticket& other) { return !other.inside && other.priority == Priority::normal; };
    const auto place = priority == Priority::urgent ? std::ranges::find_if(*line_, yields) : line_->end();
    const auto ticket = line_->insert(place, Ticket{priority});
    Turn turn(&*ticket, [line = line_, changed = changed_, ticket](void*) {
        line->erase(ticket);
        changed.notify();
    });
    while (line_->begin() != ticket) co_await changed_.wait();
    ticket->inside = true;
    co_return turn;
}

}  // namespace lightbench
