#include "daemon/plan/forecast.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <thread>

#include "daemon/bench/projector_field.hpp"
#include "daemon/bench/triggers.hpp"
#include "daemon/plan/flight/flight.hpp"
#include "daemon/plan/pacer.hpp"
#include "daemon/plan/steps.hpp"
#include "drivers/motor.hpp"

namespace lightbench::daemon {
namespace {

using Role = Parameter::Role;

/// A longer plan's time is scaled up from this many points.
constexpr std::int64_t points_walked = 20'000;
/// The analyses are asked their cost at about this many of those.
constexpr std::int64_t points_costed = 500;

// What the engine and a serial link add; rough, and small beside any real move or exposure.
constexpr Duration time_a_point = 5_us;
constexpr Duration time_a_wait = 150_us;
constexpr Duration time_a_command = 4_ms;
constexpr double queries_a_move = 4;  ///< With the command itself, and the read-back after the exposure.
constexpr Duration time_a_stored_megabyte = 1_ms;

double workers() { return std::max(2U, std::thread::hardware_concurrency()); }

Duration waited(Duration time) { return time > 0_s ? time + time_a_wait : time; }

bool touches(const Sweep::Entry& entry, const std::function<bool(const Parameter&)>& matters) {
    return std::ranges::any_of(entry.series, [&](const Series& series) {
        return matters(series.parameter()) || std::ranges::any_of(series.parameter().options, [&](const auto& option) {
                   return std::ranges::any_of(option.settings,
                                              [&](const auto& each) { return matters(*each.parameter); });
               });
    });
}

Settings only_axes(Settings settings) {
    std::erase_if(settings, [](const Assignment& each) { return each.parameter->role != Role::axis; });
    return settings;
}

void place(Positions& positions, const Settings& settings) {
    for (const auto& [parameter, value] : settings) {
        if (parameter->role == Role::axis) positions[parameter->index] = std::get<double>(value);
    }
}

/// Finds the point of the grid that is nearest to the zone. The distance is a sum over the entries, so each entry is
/// searched once, by itself, however many points they make together.
void refuse_points_inside(const Plan& plan, const Zone& zone, Positions positions) {
    Sweep::Coordinates at(plan.sweep.entries().size());
    const auto distance = [&] {
        place(positions, plan.bench.catalog.expanded(settings_at(plan, at)));
        return zone.distance(positions);
    };
    Place where{plan.source->path()};
    for (std::size_t level = 0; level < at.size(); ++level) {
        const Sweep::Entry& entry = plan.sweep.entries()[level];
        if (!touches(entry, [&](const Parameter& axis) { return zone.involves(&axis); })) continue;
        where = entry.place;
        std::pair<double, std::int64_t> nearest(INFINITY, 0);
        // Past a million values an entry is sampled; each move is checked again before it is made.
        const std::int64_t stride = entry.size / 1'000'000 + 1;
        for (std::int64_t index = 0; index < entry.size + stride - 1; index += stride) {
            at[level] = std::min(index, entry.size - 1);
            nearest = std::min(nearest, {distance(), at[level]});
        }
        at[level] = nearest.second;
    }
    if (distance() == 0) throw zone.refusal(positions, "enter").at(where);
}

/// Follows the bench from point to point, and adds up the cost.
class Walk {
public:
    Walk(const Plan& plan, const Settings& present)
        : plan_(plan),
          values_(plan.bench.catalog.all().size()),
          applied_(values_.size()),
          positions_(values_.size()),
          due_(plan.stable) {
        for (const auto& [parameter, value] : present) values_[parameter->index] = value;
        place(positions_, present);
    }

    const Positions& positions() const { return positions_; }

    /// Takes a lone step, or those that `extend_burst` has put together. The analysis of one in `cost_every` is
    /// costed, and the others are taken to cost what the last of their kind did.
    void take(Burst steps, std::int64_t cost_every) {
        const bool paced = is_paced(plan_, steps);
        if (paced) take_burst(*plan_.pacer, steps);
        for (const Step& step : steps) {
            if (!paced) take_step(step);
            count_storing(step, step.grid_index % cost_every == 0);
        }
        // The recorder holds few points that are slow to analyse, so the next burst waits for this one's.
        if (const Duration each = analysis_.at(steps.front().kind).time; paced && each > 1_ms)
            spend({"computing results", each * static_cast<double>(steps.size()) / workers()});
    }

    /// What takes most of the time so far, where the workers take `analysis_time`.
    std::string pace(Duration analysis_time) const {
        const auto& [cause, time] =
            *std::ranges::max_element(delays_, {}, [](const auto& each) { return each.second; });
        const std::string how = longest_burst_ > 0 ? fmt::format(", in bursts of up to {}", longest_burst_) : "";
        if (analysis_time > bench_time) return "computing results" + how;
        return fmt::format("{} ({:.0f} % of the time){}", cause, 100 * (time / bench_time), how);
    }

    Duration bench_time;
    Duration worker_time;
    DataSize disk;
    bool needs_operator = false;

private:
    void spend(const Delay& delay) {
        if (delay.time == 0_s) return;
        bench_time += delay.time;
        delays_[delay.cause] += delay.time;
    }

    void take_step(const Step& step) {
        spend({"the daemon itself", time_a_point});
        move(step.settings, step.descending);
        if (step.kind != PointKind::dark) wait_until_stable();
        measure(step);
        for (const Visit& visit : step.visits) {
            for (const auto& [parameter, value] : visit.settings) parameter->check(value);
            move(visit.settings);
            if (&visit != &step.visits.front()) measure(step);
        }
    }

    void take_burst(const Pacer& pacer, Burst burst) {
        move(settings_before(pacer, burst), pacer.way_there(burst).axis);
        wait_until_stable();
        for (const Delay& delay : pacer.cost(burst, values_)) spend(delay);
        for (const Parameter* parameter : pacer.paced) applied_[parameter->index] = Value();
        const Settings left = pacer.after(burst);
        for (const auto& [parameter, value] : left) applied_[parameter->index] = values_[parameter->index] = value;
        // Refuses a way through a zone.
        plan_.bench.keep_out.route(positions_, only_axes(left));
        longest_burst_ = std::max(longest_burst_, burst.size());
    }

    /// For the least time that this can take.
    void wait_until_stable() {
        const std::vector<const StableWait*> due = due_.take();
        if (due.empty()) return;
        const StableWait& longest = *std::ranges::max(due, {}, &StableWait::window);
        spend({"waiting for " + longest.reading->name, longest.window});
    }

    void count_storing(const Step& step, bool is_costed) {
        for (const Detector* detector : plan_.detectors) {
            const DataSize size = detector->cost(step.average, values_).size *
                                  static_cast<double>(std::max(step.visits.size(), std::size_t{1}));
            disk += size;
            worker_time += time_a_stored_megabyte * (size / 1_MB);
        }
        if (is_costed || !analysis_.contains(step.kind)) analysis_[step.kind] = cost_of_analysis(step);
        worker_time += analysis_.at(step.kind).time;
        const std::size_t numbers = 2 * step.settings.size() + plan_.detectors.size() + plan_.readings.size() + 1;
        disk += analysis_.at(step.kind).size + DataSize::from_si(12.0 + 9.0 * static_cast<double>(numbers));
    }

    /// The motor `direct` takes up no backlash.
    void move(const Settings& settings, const Parameter* direct = nullptr) {
        direct_ = direct;
        const Transition transition = transition_to(plan_, settings, applied_);
        for (const Assignment& change : transition.changes) {
            applied_[change.parameter->index] = change.value;
            needs_operator = needs_operator || !instruction_for(change).empty();
        }
        for (const auto& [parameter, value] : transition.changes) {
            if (parameter->role == Role::speed) values_[parameter->index] = value;
        }
        due_.note(transition.changes);
        change(transition.run_up);
        change(transition.changes);
        spend({"settling", waited(transition.settle)});
    }

    Duration time_of(const Assignment& change) {
        const Parameter& parameter = *change.parameter;
        const Value before = std::exchange(values_[parameter.index], change.value);
        if (parameter.role == Role::picture && sequencer_of(*parameter.instrument) != nullptr)
            return time_to_show(change);
        if (parameter.role != Role::axis) {
            const bool talks = parameter.instrument != nullptr && !parameter.instrument->is_ideal() &&
                               parameter.role != Role::exposure;
            return talks ? time_a_command * static_cast<double>(1 + parameter.most_values) : 0_s;
        }
        if (before == Value())
            throw Error(Cause::instrument, parameter.name + " is not homed", "Run 'lightbench home'");
        const double from = std::get<double>(before);
        const double to = std::get<double>(change.value);
        if (&parameter != direct_) parameter.check_move(from, to);
        if (parameter.motion.motor != nullptr) return time_of_motor(parameter, from, to);
        return waited(parameter.motion.time(std::abs(to - from)));
    }

    Duration time_of_motor(const Parameter& axis, double from, double to) const {
        const drivers::Motor& motor = *axis.motion.motor;
        const double speed = speed_of(plan_.bench.catalog, axis, values_);
        const double turn = &axis != direct_ && axis.motion.turning_point ? axis.motion.turning_point(from, to) : to;
        return drivers::travel_time(turn - from, speed, motor.mechanics().acceleration) +
               drivers::travel_time(to - turn, speed, motor.mechanics().acceleration) +
               queries_a_move * motor.query_time();
    }

    /// It depends on how well the picture compresses, which is slow to find out. So ever fewer stand for the rest.
    Duration time_to_show(const Assignment& change) {
        const Instrument& projector = *change.parameter->instrument;
        auto& [pictures, tried, sum] = uploads_[&projector];
        if (++pictures > tried * tried) {
            const auto& pattern = std::get<Picture>(change.value).pattern;
            sum += sequencer_of(projector)->show_time(daemon::place(pattern, ProjectorField::of(projector)));
            ++tried;
        }
        return sum / tried;
    }

    /// Of changes that are made side by side.
    Delay slowest_of(const Settings& changes) {
        Delay slowest;
        for (const Assignment& change : changes) {
            const Duration time = time_of(change);
            if (time > slowest.time)
                slowest = {(change.parameter->role == Role::axis ? "moving " : "setting ") + change.parameter->name,
                           time};
        }
        return slowest;
    }

    void change(const Settings& changes) {
        Settings free;
        Settings guarded;
        for (const Assignment& each : changes)
            (plan_.bench.keep_out.involves(each.parameter) ? guarded : free).push_back(each);
        const Delay others = slowest_of(free);
        if (guarded.empty()) return spend(others);
        Delay legs;
        for (const Settings& leg : plan_.bench.keep_out.route(positions_, guarded)) {
            const Delay slowest = slowest_of(leg);
            legs = {slowest.time > legs.time ? slowest.cause : legs.cause, legs.time + slowest.time};
        }
        spend(legs.time > others.time ? legs : others);
    }

    void measure(const Step& step) {
        Delay slowest;
        for (const Detector* detector : plan_.detectors) {
            const Duration time = waited(detector->cost(step.average, values_).time / step.average) * step.average;
            if (time > slowest.time) slowest = {"reading " + detector->instrument->name(), time};
        }
        spend(slowest);
        for (const auto& [parameter, value] : step.settings) {
            if (parameter->role == Role::gate && value == on && !parameter->instrument->is_ideal())
                spend({"checking " + parameter->name, time_a_command});
        }
    }

    Cost cost_of_analysis(const Step& step) {
        Observation observation(columns_, step.kind);
        describe(plan_, step, observation);
        Cost all;
        for (const auto& analysis : plan_.analyses) {
            const Cost cost = analysis->cost(observation);
            all = {all.time + cost.time, all.size + cost.size};
        }
        return all;
    }

    const Plan& plan_;
    // By parameter index: what the bench has, and what of that the run has set.
    std::vector<Value> values_;
    std::vector<Value> applied_;
    Positions positions_;
    DueWaits due_;
    const Parameter* direct_ = nullptr;
    store::Columns columns_;
    std::map<PointKind, Cost> analysis_;
    std::map<std::string, Duration> delays_;  ///< By cause.
    std::size_t longest_burst_ = 0;
    std::map<const Instrument*, std::tuple<int, int, Duration>> uploads_;
};

/// The ends of each range, and every listed value, with the run-up that an approach adds.
void check_approaches(const Plan& plan) {
    const std::vector<Value> unknown(plan.bench.catalog.all().size());
    for (const Sweep::Entry& entry : plan.sweep.entries()) {
        for (const Series& series : entry.series) {
            if (!plan.approach.contains(&series.parameter())) continue;
            const std::int64_t stride = series.size() > 1'000'000 ? series.size() - 1 : 1;
            try {
                for (std::int64_t index = 0; index < series.size(); index += stride) {
                    transition_to(plan, {{&series.parameter(), series[index]}}, unknown);
                }
            } catch (const Error& error) {
                throw error.at(entry.place);
            }
        }
    }
}

Forecast walk_through(const Plan& plan, const Settings& present, std::int64_t first) {
    check_approaches(plan);
    Walk walk(plan, present);
    const Positions start = walk.positions();
    for (const Zone& zone : plan.bench.keep_out.zones()) {
        const auto moves = [&](const Parameter& axis) { return zone.involves(&axis); };
        if (std::ranges::any_of(plan.sweep.entries(), [&](const auto& entry) { return touches(entry, moves); })) {
            refuse_points_inside(plan, zone, start);
        }
    }
    Forecast forecast{.points = plan.interleaving.points_for(plan.sweep.size()) - first};
    if (forecast.points <= 0) return forecast;
    const std::int64_t to_walk = std::min(forecast.points, points_walked);
    Sweep::Coordinates at;
    std::int64_t walked = 0;
    const std::function<std::optional<Step>(std::int64_t)> next = [&](std::int64_t ahead) -> std::optional<Step> {
        if (walked + ahead == forecast.points) return std::nullopt;
        return step_of_point(plan, first + walked + ahead, at);
    };
    // The way to the first point is gone only once.
    Duration opening;
    std::int64_t opening_points = 0;
    while (walked < to_walk) {
        std::vector<Step> steps{step_of_point(plan, first + walked, at)};
        extend_burst(plan, steps, next);
        walk.take(steps, to_walk / points_costed + 1);
        walked += std::ssize(steps);
        if (opening_points > 0) continue;
        opening = walk.bench_time;
        opening_points = walked;
    }
    const double scale = static_cast<double>(forecast.points) / static_cast<double>(walked);
    const Duration rest = walked == opening_points
                              ? opening * (scale - 1)
                              : (walk.bench_time - opening) * (static_cast<double>(forecast.points - opening_points) /
                                                               static_cast<double>(walked - opening_points));
    const Duration analysis = walk.worker_time / workers();
    const Duration last_analysis = walk.worker_time / static_cast<double>(walked);
    forecast.duration = opening + std::max(rest, analysis * scale) + last_analysis;
    forecast.pace = walk.pace(analysis);
    forecast.disk = walk.disk * scale;
    forecast.needs_operator = walk.needs_operator;
    return forecast;
}

}  // namespace

Forecast rehearse(const Plan& plan, const Settings& present, std::int64_t first_point) {
    try {
        return walk_through(plan, present, first_point);
    } catch (const Error& error) {
        throw error.at({plan.source->path()});
    }
}

void rehearse(const Plan& plan, const Settings& present, const Step& step) { Walk(plan, present).take({&step, 1}, 1); }

void for_each_variant(const Plan& plan, const PlanPart::Variety& variety,
                      const std::function<void(const Settings&)>& visit) {
    std::vector<std::size_t> levels;
    std::int64_t combinations = 1;
    for (std::size_t level = 0; level < plan.sweep.entries().size(); ++level) {
        if (!touches(plan.sweep.entries()[level], variety.matters)) continue;
        levels.push_back(level);
        combinations *= plan.sweep.entries()[level].size;
    }
    if (combinations > variety.most) throw Error(Cause::too_large, variety.too_many, "Use fewer");
    Sweep::Coordinates at(plan.sweep.entries().size());
    for (std::int64_t combination = 0; combination < combinations; ++combination) {
        std::int64_t rest = combination;
        for (const std::size_t level : levels) {
            at[level] = rest % plan.sweep.entries()[level].size;
            rest /= plan.sweep.entries()[level].size;
        }
        visit(settings_at(plan, at));
    }
}

}  // namespace lightbench::daemon
