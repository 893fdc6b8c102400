#pragma once

#include "daemon/engine/facilities.hpp"
#include "daemon/engine/point_taker.hpp"
#include "daemon/engine/prepared_run.hpp"

namespace lightbench::daemon {

/// One spell of a run on the bench, from its start or resumption until it stops for any reason. A pause, an abort, a
/// failure and a shutdown all end it the same way, and differ only in the status that they leave. It lives on the loop.
class Execution : public std::enable_shared_from_this<Execution> {
public:
    Execution(const Facilities& facilities, std::shared_ptr<PreparedRun> prepared);

    const std::shared_ptr<PreparedRun>& prepared() const { return prepared_; }

    /// Never throws. When it returns the light is off, or the alarm is raised, and the outcome is stored.
    Task<> run();
    /// The first call decides the outcome.
    void end(store::Status status, std::optional<Error> why = {});
    /// False if it is not waiting for the operator.
    bool confirm();

private:
    struct Outcome {
        store::Status status;
        std::optional<Error> why;
    };

    void open_store();
    void close_store();
    void start_procedure();
    Task<> acquire(std::shared_ptr<Execution> keep_alive);
    Task<> take_points();
    /// With no steps, it confirms the points that are held.
    Task<> take_with_retries(Burst steps);
    Task<> review(std::int64_t point);
    Task<> await_step(const StepSource& steps, std::int64_t point);
    Task<> adjust(std::shared_ptr<Adjustment> adjustment);
    Task<> reconnect();
    Task<> wait_for_room();
    Task<> ask_operator(std::string instruction);
    Task<> log(store::Event event);
    Task<> set_status(store::Status status, std::optional<Error> why);

    Facilities facilities_;
    std::shared_ptr<PreparedRun> prepared_;
    Signal changed_;
    std::stop_source stopping_;
    std::optional<Job> acquiring_;
    std::optional<Outcome> outcome_;
    bool awaiting_operator_ = false;
    std::mutex status_mutex_;
    bool closed_ = false;

    std::optional<store::RunWriter> writer_;
    std::optional<Recorder> recorder_;
    std::optional<SlowLog> slow_log_;
    std::optional<PointTaker> taker_;
};

}  // namespace lightbench::daemon
