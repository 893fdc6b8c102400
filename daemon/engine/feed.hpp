#pragma once

#include "daemon/plan/plan.hpp"

namespace lightbench::daemon {

/// The steps of a run that has no sweep, as a script or a procedure asks for them. It lives on the loop.
class Feed {
public:
    struct Request {
        Settings settings;                                ///< Whole, and not yet expanded.
        std::vector<std::function<void(Step&)>> changes;  ///< To the step, in order, once the plan has made it.
    };

    Feed(const Executor& executor, std::int64_t next_step) : changed_(executor), first_(next_step) {}

    /// Returns the number of the first step.
    std::int64_t add(std::vector<Request> requests);
    void close();
    bool has(std::int64_t step) const { return step < first_ + std::ssize(requests_); }
    /// Whether `at` could answer for the step within `limit`.
    Task<bool> comes_within(std::int64_t step, Duration limit) const;
    /// Waits for the step, and forgets those before it. Null once there will be no more.
    Task<const Request*> at(std::int64_t step);

private:
    Signal changed_;
    std::deque<Request> requests_;
    std::int64_t first_;
    bool closed_ = false;
};

}  // namespace lightbench::daemon
