#pragma once

#include "drivers/task.hpp"

namespace lightbench::daemon {

/// The thread that does all instrument I/O, and the workers that do arithmetic and disk work for it.
class Loop {
public:
    Loop();
    /// Tasks that are still waiting are abandoned.
    ~Loop();

    const Executor& executor() const;

    /// These may be called from any thread. A `start`ed task must not throw.
    void post(std::function<void()> action) const;
    void start(Task<> task) const;
    /// In order of arrival, at a lower priority than the loop.
    void work(std::function<void()> action) const;

    /// Runs the task on the loop, and blocks for its outcome. Never call it on the loop.
    void wait(Task<> task) const;
    template <class T>
    T wait(Task<T> task) const {
        const auto result = std::make_shared<std::optional<T>>();
        wait(detail::store_result(std::move(task), result));
        return std::move(**result);
    }

    /// Likewise, for a plain function.
    template <class Action>
    auto call(Action action) const {
        return wait(as_task(std::move(action)));
    }

private:
    template <class Action>
    static Task<std::invoke_result_t<Action>> as_task(Action action) {
        co_return action();
    }

    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace lightbench::daemon
