#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "daemon/loop.hpp"
#include "daemon/store/run_writer.hpp"

namespace lightbench::daemon {

/// Takes points from the bench and commits them, in order and in groups, while the bench goes on.
class Recorder {
public:
    /// Completes a point on a worker. If it throws, the run fails there.
    using Work = std::function<void(store::Point&)>;

    struct Listener {
        std::function<void(std::int64_t points)> committed;
        std::function<void(const Error&)> failed;
    };

    Recorder(store::RunWriter& writer, const Loop& loop, Listener listener);
    ~Recorder();

    /// `weight` is the memory that the point holds, or more where its work is slow.
    void add(store::Point point, Work work = {}, std::size_t weight = 0);
    /// The bench should wait.
    bool full() const;
    bool idle() const;
    /// Blocks until all that was added is committed, and throws what kept any from it.
    void finish();

private:
    struct Slot {
        store::Point point;
        std::size_t weight;
        bool ready;
        std::optional<Error> failure;
    };

    void complete(Slot& slot, const Work& work);
    void commit_until_finished();
    void drain();

    store::RunWriter& writer_;
    const Loop& loop_;
    Listener listener_;

    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<Slot> slots_;
    std::atomic<std::size_t> weight_ = 0;
    std::optional<Error> failure_;
    bool finishing_ = false;
    std::thread committer_;
};

}  // namespace lightbench::daemon
