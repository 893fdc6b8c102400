#pragma once

#include <future>

#include "daemon/plan/steps.hpp"

namespace lightbench::daemon {

/// Where a run's steps come from: a sweep, a script or a procedure. It lives on the loop.
class StepSource {
public:
    virtual ~StepSource() = default;

    /// Whether `at` can answer for this point yet.
    virtual bool has(std::int64_t /*point*/) const { return true; }
    /// Returns once it can or there is an adjustment to make, or after `limit`.
    virtual Task<> wait_for(std::int64_t /*point*/, Duration /*limit*/) const { co_return; }
    /// No value once the run has no more points. They are asked for in order.
    virtual std::optional<Step> at(std::int64_t point) = 0;
};

class SweepSteps final : public StepSource {
public:
    explicit SweepSteps(const Plan& plan) : plan_(plan), points_(plan.interleaving.points_for(plan.sweep.size())) {}

    std::optional<Step> at(std::int64_t point) override;

private:
    const Plan& plan_;
    std::int64_t points_;
    Sweep::Coordinates coordinates_;
};

/// A script's request to change the bench between two points. Its caller waits for `outcome`.
struct Adjustment {
    Settings settings;               ///< Whole, and not yet expanded.
    std::promise<Settings> outcome;  ///< The read-backs.
};

/// The steps that a script or a procedure asks for as the run goes.
class Feed final : public StepSource {
public:
    /// A script gives whole settings, not yet expanded, and the plan interleaves its points. A procedure gives steps.
    using Request = std::variant<Settings, Step>;

    Feed(const Executor& executor, const Plan& plan, std::int64_t first_point)
        : plan_(plan), changed_(executor), first_(plan.interleaving.locate(first_point).first) {}

    /// Returns the number of the first step.
    std::int64_t add(std::vector<Request> requests);
    void close();
    void add(std::shared_ptr<Adjustment> adjustment);
    /// Null if none is waiting.
    std::shared_ptr<Adjustment> take_adjustment() { return std::exchange(adjustment_, nullptr); }

    bool has(std::int64_t point) const override;
    Task<> wait_for(std::int64_t point, Duration limit) const override;
    std::optional<Step> at(std::int64_t point) override;

private:
    const Plan& plan_;
    Signal changed_;
    std::deque<Request> requests_;
    std::shared_ptr<Adjustment> adjustment_;
    std::int64_t first_;  ///< The step of the oldest request.
    bool closed_ = false;
};

}  // namespace lightbench::daemon
