#pragma once

#include "daemon/plan/plan.hpp"

namespace lightbench::daemon {

/// Takes the bench's logged readings beside a run, each at its own pace. No point waits for one, and one that fails is
/// only absent. It lives on the loop.
class SlowLog {
public:
    /// Hears once that a reading has begun to fail, and once that it is back.
    using Tell = std::function<void(std::string news)>;

    SlowLog(const Executor& executor, const Plan& plan, const Tell& tell);
    SlowLog(const SlowLog&) = delete;
    SlowLog& operator=(const SlowLog&) = delete;

    /// Gives the first readings a moment, so that a short run has them too.
    Task<> await_first() const;
    /// Adds the latest value of each, unless it is overdue.
    void add_to(Observation& observation) const;
    /// A reading that is under way is finished, and dropped.
    void stop() const;

private:
    struct Entry;
    static Task<> follow(std::shared_ptr<Entry> entry, Tell tell);

    std::vector<std::shared_ptr<Entry>> entries_;
};

}  // namespace lightbench::daemon
