#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "daemon/analysis/pipeline.hpp"
#include "daemon/loop.hpp"
#include "daemon/store/run_writer.hpp"

namespace lightbench::daemon {

/// Takes points from the bench, has them analysed, and commits them in order and in groups, while the bench goes on.
class Recorder {
public:
    struct Listener {
        std::function<void(std::int64_t points)> committed;
        std::function<void(const Error&)> failed;
    };

    Recorder(store::RunWriter& writer, const Analyses& analyses, store::Reader& reader, const Loop& loop,
             Listener listener, std::stop_token stopped = {});
    ~Recorder();

    store::Columns& columns() { return writer_.columns(); }
    void add(Observation observation);
    /// The bench should wait.
    bool full() const;
    bool idle() const;
    /// Blocks until all that was added is committed, and throws what kept any from it.
    void finish();

private:
    struct Slot {
        Observation observation;
        std::size_t weight;  ///< The memory that the point holds, or more where its analysis is slow.
        bool needs_worker;
        bool ready;
        std::optional<Error> failure;
    };

    void complete(Slot& slot);
    void commit_until_finished();
    void commit(std::span<Slot> slots);
    void drain();

    store::RunWriter& writer_;
    Pipeline pipeline_;
    const Loop& loop_;
    Listener listener_;
    std::stop_token stopped_;

    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<Slot> slots_;
    std::atomic<std::size_t> weight_ = 0;
    std::optional<Error> failure_;
    bool finishing_ = false;
    std::thread committer_;
};

}  // namespace lightbench::daemon
