#pragma once

#include <condition_variable>
#include <mutex>

#include "daemon/store/reader.hpp"

namespace lightbench::daemon {

struct RunView : store::Run {
    std::string prompt;
    bool active = false;  ///< The engine has it in hand.

    /// It will go on without being resumed, or is queued.
    bool under_way() const { return active || status == store::Status::queued || status == store::Status::running; }
};

/// Tells watchers when there is something new to read from the store. Thread-safe.
class Progress {
public:
    void began(store::RunId run, std::int64_t points);
    void committed(std::int64_t points);
    void prompted(std::string prompt);
    /// `unrecorded` is a failure that the store could not take.
    void ended(const std::optional<Error>& unrecorded);
    /// A run that is not active has changed.
    void touched(store::RunId run);

    std::uint64_t version() const;
    /// Returns once the version has passed `seen`, or after `limit`.
    void wait(std::uint64_t seen, Duration limit) const;
    /// Its points are those that may be reported.
    RunView view(store::Reader& reader, store::RunId run) const;
    /// For a list, where a run may have been read a moment ago.
    RunView view(store::Run run) const;

private:
    template <class Change>
    void change(Change action);

    mutable std::mutex mutex_;
    mutable std::condition_variable changed_;
    std::uint64_t version_ = 0;
    store::RunId active_ = 0;
    std::int64_t points_ = 0;
    std::string prompt_;
    std::map<store::RunId, Error> unrecorded_;
};

/// The error for someone who needed a run to go on.
Error why_stopped(const store::Run& run);

}  // namespace lightbench::daemon
