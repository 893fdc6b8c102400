#pragma once

#include "drivers/device.hpp"

namespace lightbench::daemon {

/// Of each value of a measurement that was repeated.
struct Average {
    std::vector<double> means;     ///< Where one of the values was not finite, the first such one.
    std::vector<double> errors;    ///< Standard errors, which are NaN there. None for a single measurement.
    std::optional<Error> absence;  ///< Why there are neither.
};

/// Averages an instrument's measurements. Channels that ask together share them, so that a lock-in's x and y, or a
/// scope's traces, are of the same moment.
class Averages {
public:
    using Measure = std::function<Task<std::vector<double>>()>;

    Averages(std::size_t channels, Measure measure) : is_shared_(channels > 1), measure_(std::move(measure)) {}

    /// Of `count` measurements that began after this call.
    Task<std::shared_ptr<const Average>> take(int count);

private:
    Task<std::shared_ptr<const Average>> share(int count);
    Task<std::shared_ptr<const Average>> measure(int count) const;

    bool is_shared_;
    Measure measure_;
    std::optional<Turnstile> turn_;
    std::uint64_t begun_ = 0;  ///< How many averages.
    int latest_count_ = 0;
    std::shared_ptr<const Average> latest_;  ///< The last to be begun. Null unless it was finished.
};

}  // namespace lightbench::daemon
