#pragma once

#include "daemon/bench/control.hpp"
#include "daemon/engine/point_taker.hpp"
#include "daemon/engine/progress.hpp"

namespace lightbench::daemon {

/// What the engine works with.
struct Facilities {
    const Loop& loop;
    store::Store& store;
    Progress& progress;
    Bench& bench;
    Control& control;
};

/// One spell of a run on the bench, from its start or resumption until it stops for any reason. A pause, an abort, a
/// failure and a shutdown all end it the same way, and differ only in the status that they leave. It lives on the loop.
class Execution : public std::enable_shared_from_this<Execution> {
public:
    Execution(const Facilities& facilities, std::shared_ptr<Order> order);

    const std::shared_ptr<Order>& order() const { return order_; }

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
    /// With no step, it confirms the points that are held.
    Task<> take_with_retries(const Step* step);
    Task<> pause_if_drifted(std::int64_t point);
    Task<> darken_if_script_idles(std::int64_t step);
    Task<> wait_for_room();
    Task<> ask_operator(std::string instruction);
    Task<> log(store::Event event);
    Task<> set_status(store::Status status, std::optional<Error> why);

    Facilities with_;
    std::shared_ptr<Order> order_;
    Signal changed_;
    std::optional<Job> acquiring_;
    std::optional<Outcome> outcome_;
    bool awaiting_operator_ = false;
    std::mutex status_mutex_;
    bool closed_ = false;

    std::optional<store::RunWriter> writer_;
    std::optional<Analyst> analyst_;
    std::optional<Recorder> recorder_;
    std::optional<PointTaker> taker_;
};

}  // namespace lightbench::daemon
