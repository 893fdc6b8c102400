#pragma once

#include <span>

#include "daemon/bench/actuator.hpp"
#include "daemon/plan/plan_part.hpp"

namespace lightbench::daemon {

/// Consecutive steps that hardware times. They differ only in what it changes.
using Burst = std::span<const Step>;

/// One step of a burst, as it was taken.
struct TimedPoint {
    store::Timestamp time;
    std::vector<Reading> readings;        ///< In the order of the plan's detectors.
    Settings found;                       ///< The true value of each paced parameter.
    std::map<std::string, Error> absent;  ///< Why any of those has none, by name.
    int retries = 0;                      ///< How often the pacer itself took it again.
    std::vector<std::pair<store::Column, store::Cell>> extras;
};

/// A part of a run's time.
struct Delay {
    std::string cause;  ///< As `check` names it, such as "moving x.position".
    Duration time;
};

/// Lets hardware time a plan's steps. It is chosen when the plan is read, and never changes. The engine and the
/// forecast both go by it.
class Pacer {
public:
    /// Takes the burst's next points, once they are beyond doubt. It reads the other settings back, so it is for
    /// about a second's points at a time. They are stored even if the burst then fails.
    using Deliver = std::function<Task<>(std::vector<TimedPoint>)>;

    virtual ~Pacer() = default;

    /// Whether `next` can join `burst`, which may be empty. It is a measurement, and differs only in what is `paced`.
    virtual bool admits(Burst burst, const Step& next) const = 0;
    /// Where paced parameters have to be before the burst. The others among them are left alone.
    virtual Settings before(Burst /*burst*/) const { return {}; }
    /// How a motor is to get there, if not as usual.
    virtual Direct way_there(Burst /*burst*/) const { return {}; }
    /// Where the burst leaves them. The others among them are then unknown.
    virtual Settings after(Burst /*burst*/) const { return {}; }
    /// The time between those two, in parts that add up. `values` has each parameter's setting, by index.
    virtual std::vector<Delay> cost(Burst burst, const std::vector<Value>& values) const = 0;
    /// Begins with everything set and settled, and delivers every point, in order. After a transient error the
    /// engine makes a new burst of the rest.
    virtual Task<> take(Bench& bench, Burst burst, Deliver deliver) const = 0;

    /// What it changes, and those of the plan's `readings` that it reads at each point itself.
    std::vector<const Parameter*> paced;
    std::size_t fewest = 2;              ///< Fewer steps than this are taken one by one.
    std::vector<store::Column> columns;  ///< Those of its points' `extras` that are results.
};

/// Null if the plan says `timing: stepped`, or no hardware can time it.
std::shared_ptr<const Pacer> choose_pacer(const Plan& plan, const yaml::Node& file);

/// Adds the steps that can join the one in `steps`. `next` gives the step so many after that one, if there is any yet.
void extend_burst(const Plan& plan, std::vector<Step>& steps,
                  const std::function<std::optional<Step>(std::int64_t ahead)>& next);
/// Whether hardware is to time these steps, which `extend_burst` has put together.
bool is_paced(const Plan& plan, Burst steps);
/// All that has to be set before a burst. Refuses one that would begin or end past a limit.
Settings settings_before(const Pacer& pacer, Burst burst);

}  // namespace lightbench::daemon
