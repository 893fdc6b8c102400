#pragma once

#include "daemon/engine/engine.hpp"
#include "daemon/engine/preparation.hpp"

namespace lightbench::daemon {

struct Caller {
    std::string name;
    /// Checking can take long, and a run whose caller gave up meanwhile must not start.
    std::function<bool()> has_gone;
};

struct Accepted {
    store::RunId run = 0;
    Forecast forecast;
};

/// Checks what clients ask to run, stores it, and hands it to the engine. Its calls block, and are thread-safe.
class Intake {
public:
    /// With `follow_on`, resuming a run also lets the held runs follow it.
    Intake(const Facilities& facilities, Engine& engine, bool follow_on)
        : facilities_(facilities), engine_(engine), follow_on_(follow_on) {}

    /// `fields` are added to the plan's own.
    Accepted submit(const File& plan, const Caller& caller, bool adaptive, store::Fields fields = {});
    /// `name` is a procedure, or "all". Returns 0 if nothing is missing or stale.
    store::RunId calibrate(const std::string& name, std::vector<Length> wavelengths, const Caller& caller);
    void resume(store::RunId run, const Caller& caller);

    /// Adds steps to an adaptive run. Returns its first new point, and the one after the last.
    std::pair<std::int64_t, std::int64_t> request(store::RunId run, const std::string& client,
                                                  const std::vector<Settings>& steps);
    /// Changes the settings of an adaptive run, and takes no point. Returns the read-backs of `changes`.
    Settings adjust(store::RunId run, const Caller& caller, const Settings& changes);
    void finish(store::RunId run, const std::string& client);

private:
    void admit(const Caller& caller) const;
    /// `asked` is when the caller asked, on the monotonic clock.
    store::RunId store_and_enqueue(const std::shared_ptr<PreparedRun>& prepared, const Caller& caller, Duration asked,
                                   const std::string& kind, std::int64_t planned_points, store::Fields fields = {});
    std::shared_ptr<PreparedRun> adaptive_run(store::RunId run, const std::string& client) const;

    Facilities facilities_;
    Engine& engine_;
    bool follow_on_;
    std::mutex mutex_;  ///< Keeps two clients from queueing the same run.
};

}  // namespace lightbench::daemon
