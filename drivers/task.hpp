#pragma once

#include <boost/asio/awaitable.hpp>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/error.hpp"
#include "common/units.hpp"

// Coroutines on the one Asio loop that does all instrument I/O. A task is cancelled by an exception at its co_await.
namespace lightbench {

template <class T = void>
using Task = boost::asio::awaitable<T>;
using Executor = boost::asio::any_io_executor;

/// On a clock that never jumps.
Duration monotonic_now();

Task<> sleep_for(Duration time);

/// Any exception as an Error; a cancelled task gives `Cause::cancelled`.
Error to_error(const std::exception_ptr& failure);

/// Wakes the tasks that wait on it. They must check again what they waited for.
class Signal {
public:
    explicit Signal(const Executor& executor);
    Task<> wait() const;
    /// Returns after `limit` at the latest.
    Task<> wait(Duration limit) const;
    void notify() const;

private:
    struct Waiters;
    std::shared_ptr<Waiters> waiters_;
};

/// A task that runs by itself. Dropping the handle does not cancel it.
class Job {
public:
    Job(const Executor& executor, Task<> task);
    void cancel() const;
    bool done() const;
    /// Whether it ended within `limit`.
    Task<bool> wait(Duration limit) const;
    /// Waits for the end, and throws what it threw.
    Task<> result() const;

private:
    struct State;
    std::shared_ptr<State> state_;
};

/// Cancels `task` after `limit`, with a timeout whose problem is "`waiting_for` took over 2 s". A task that ignores
/// cancellation is left behind, so it must own what it uses.
Task<> within(Duration limit, std::string waiting_for, Task<> task);

namespace detail {
template <class T>
Task<> store_result(Task<T> task, std::shared_ptr<std::optional<T>> result) {
    result->emplace(co_await std::move(task));
}
}  // namespace detail

template <class T>
Task<T> within(Duration limit, std::string waiting_for, Task<T> task) {
    const auto result = std::make_shared<std::optional<T>>();
    co_await within(limit, std::move(waiting_for), detail::store_result(std::move(task), result));
    co_return std::move(**result);
}

/// Runs the tasks side by side. The first failure cancels the rest, and is thrown.
Task<> together(std::vector<Task<>> tasks);

/// Runs blocking or heavy `work` on a thread of its own. If the caller is cancelled it goes on, so it must own its
/// data.
Task<> off_loop(std::function<void()> work);

/// Lets one task through at a time, in order of arrival.
class Turnstile {
public:
    /// `urgent` is for turning light off: it goes ahead of everything that waits.
    enum class Priority { normal, urgent };
    /// Held until it is destroyed.
    using Turn = std::shared_ptr<void>;

    explicit Turnstile(const Executor& executor) : changed_(executor) {}
    Task<Turn> enter(Priority priority = Priority::normal);

private:
    struct Ticket {
        Priority priority;
        bool inside = false;
    };
    Signal changed_;
    std::shared_ptr<std::list<Ticket>> line_ = std::make_shared<std::list<Ticket>>();
};

}  // namespace lightbench
