#pragma once

#include "daemon/engine/execution.hpp"

namespace lightbench::daemon {

/// The queue of runs, and the one that has the bench. Its calls block, so they are for any thread but the loop's.
/// A run that is `queued` in the store but not queued here is held: it waits for somebody to resume a run.
class Engine {
public:
    explicit Engine(const Facilities& facilities) : facilities_(facilities), idle_(facilities.loop.executor()) {}

    /// One that was asked for before the last stop is aborted, as it would be had its checks been quicker.
    void enqueue(std::shared_ptr<PreparedRun> prepared, bool first = false);
    /// A run that is active or queued here, or null.
    std::shared_ptr<PreparedRun> find(store::RunId run) const;
    std::vector<store::RunId> queue() const;

    /// Ends an active run, and waits until that is stored. A run that is not active gets the status directly.
    /// A pause also holds the queue, since somebody may be about to reach into the bench.
    void end(store::RunId run, store::Status status, const Error& why);
    /// False if the run is not waiting for the operator.
    bool confirm(store::RunId run);
    /// Holds the queue, and ends the run and whatever a client was doing. Throws unless the light is confirmed off.
    /// With `for_good` it takes no more runs.
    void stop(store::Status status, const Error& why, bool for_good);

private:
    Task<> work_through_queue();
    Task<> until_over(store::RunId run) const;
    bool is_active(store::RunId run) const;

    Facilities facilities_;
    Signal idle_;
    std::deque<std::shared_ptr<PreparedRun>> queue_;
    std::shared_ptr<Execution> active_;
    Duration stopped_;
    bool working_ = false;
    bool closed_ = false;
};

}  // namespace lightbench::daemon
