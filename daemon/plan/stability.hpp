#pragma once

#include <span>

#include "daemon/bench/catalog.hpp"

// A plan's `stable`: waiting until a reading has stopped changing.
namespace lightbench::daemon {

struct StableWait {
    /// Whether a change of this parameter calls for the wait.
    bool follows(const Parameter* parameter) const;

    const Parameter* reading = nullptr;
    double within = 0;  ///< In the reading's unit; or if `is_relative`, as a share of its size.
    bool is_relative = false;
    Duration window;
    Duration deadline;
    /// A value that it must also be close to, or the parameter that gives that value.
    std::variant<std::monostate, double, const Parameter*> near;
    std::optional<std::vector<const Parameter*>> after;  ///< With no value, it follows every change.
};

std::vector<StableWait> read_stable_waits(const Catalog& catalog, const yaml::Node& map);

/// Which of a plan's waits must come before the next lit point. At first, all of them.
class DueWaits {
public:
    explicit DueWaits(std::span<const StableWait> waits) : waits_(waits), due_(waits.size(), true) {}

    void note(const Settings& changes);
    void renew() { due_.assign(due_.size(), true); }
    /// They are no longer due after this.
    std::vector<const StableWait*> take();

private:
    std::span<const StableWait> waits_;
    std::vector<bool> due_;
};

/// Returns once all are stable at the same time. Throws for one that is not stable at its deadline.
Task<> await_stable(std::vector<const StableWait*> waits);

}  // namespace lightbench::daemon
