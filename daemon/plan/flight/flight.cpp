#include "daemon/plan/flight/flight.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "daemon/log.hpp"
#include "daemon/plan/backlash.hpp"
#include "daemon/plan/flight/pass.hpp"
#include "drivers/motor.hpp"

namespace lightbench::daemon {
namespace {

using Role = Parameter::Role;

constexpr std::size_t most_points_a_flight = 20'000;
/// A point gets this much more time than its detectors need, so that they catch up after a late one.
constexpr double headroom = 1.25;
constexpr Duration shortest_point = 5_ms;
constexpr double fewest_queries_a_point = 2;
/// To set the speed and put it back, to start, and to confirm the end.
constexpr double queries_a_flight = 8;
constexpr double queries_a_hop = 4;

constexpr double caution_after_a_miss = 1.25;
constexpr double most_caution = 20;
// Going back for a point now and then costs less than flying more slowly, so only an early miss slows the flight.
constexpr std::size_t short_pass = 15;
constexpr std::size_t long_pass = 40;
/// After so many passes in a row with no point, one is taken standing.
constexpr int most_vain_passes = 5;

class Flight final : public Pacer {
public:
    Flight(const Plan& plan, const Series& series)
        : plan_(plan), axis_(series.parameter()), motor_(*axis_.motion.motor), spacing_(std::abs(series.spacing())) {
        paced = {&axis_};
        std::ranges::copy_if(plan.readings, std::back_inserter(paced),
                             [](const Parameter* reading) { return may_vary_in_flight(*reading); });
        columns = {error_column(axis_)};
    }

    bool admits(Burst burst, const Step& next) const override {
        if (burst.empty()) return true;
        const double stride = place_of(next) - place_of(burst.back());
        return burst.size() < most_points_a_flight && std::abs(std::abs(stride) / spacing_ - 1) < 1e-3 &&
               (burst.size() == 1 || stride * heading_of(burst) > 0);
    }

    Settings before(Burst burst) const override { return {{&axis_, beyond(burst.front(), -heading_of(burst))}}; }
    Direct way_there(Burst burst) const override { return way_to(burst.front(), heading_of(burst)); }
    Settings after(Burst burst) const override { return {{&axis_, beyond(burst.back(), heading_of(burst))}}; }

    std::vector<Delay> cost(Burst burst, const std::vector<Value>& values) const override {
        const std::vector<Probe> probes = probes_for(plan_, burst.front(), values);
        const double usual = speed_of(plan_.bench.catalog, axis_, values);
        const double speed = std::min(usual, spacing_ / time_a_point(probes).si());
        const double heading = heading_of(burst);
        Duration time = queries_a_flight * motor_.query_time();
        const auto flown_from = [&](const Step& step, double outward) {
            const double edge = edge_of_flight(step, outward, speed, usual);
            if (edge != beyond(step, outward)) time += hop_time(edge - beyond(step, outward), usual);
            return edge;
        };
        const double distance = flown_from(burst.back(), heading) - flown_from(burst.front(), -heading);
        const Probe& slowest = *std::ranges::max_element(probes, {}, &Probe::expected);
        const std::string limit = speed == usual ? "its usual speed"
                                  : slowest.expected * headroom < time_a_point(probes)
                                      ? "as fast as its position can be read"
                                      : "as fast as " + slowest.instrument->name() + " reads";
        return {{fmt::format("flying {} at {}, {}", axis_.name, format_speed(speed), limit),
                 time + drivers::travel_time(distance, speed, motor_.mechanics().acceleration)}};
    }

    Task<> take(Bench& bench, Burst burst, Deliver deliver) const override {
        const double heading = heading_of(burst);
        const double end = beyond(burst.back(), heading);
        Pass pass{
            .axis = &axis_, .spacing = heading * spacing_, .probes = probes_for(plan_, burst.front(), exposures())};
        for (int vain_passes = 0; !burst.empty();) {
            const bool stands = vain_passes >= most_vain_passes;
            pass.places.clear();
            for (const Step& step : stands ? burst.first(1) : burst) pass.places.push_back(place_of(step));
            const double usual = motor_.usual_speed();
            pass.speed = std::min(usual, spacing_ / time_a_point(pass.probes, lessons_).si() / lessons_.overspeed);
            const double start = edge_of_flight(burst.front(), -heading, pass.speed * lessons_.overspeed, usual);
            pass.end = edge_of_flight(burst.back(), heading, pass.speed * lessons_.overspeed, usual);
            if (stands) {
                pass.end = pass.places.front();
                const Settings there{{&axis_, pass.end}};
                co_await bench.actuator.apply(there, heading < 0 ? directly(plan_, &axis_) : Direct());
            } else if (start != beyond(burst.front(), -heading)) {
                co_await go_directly(bench, start);
            }

            const PassOutcome outcome = co_await fly(bench, plan_, pass, deliver);
            if (stands && outcome.delivered == 0)
                throw Error(Cause::instrument, axis_.name + " gives no steady position",
                            "Check its link, or take out 'fly'");
            burst = burst.subspan(outcome.delivered);
            if (!stands) learn_from(pass, outcome);
            vain_passes = stands ? most_vain_passes - 1 : outcome.delivered == 0 ? vain_passes + 1 : 0;
            if (burst.empty() && pass.end != end) co_await go_directly(bench, end);
            if (burst.empty()) break;
            log_info(
                fmt::format("{} missed {}, and goes back for it", axis_.name, axis_.format(place_of(burst.front()))));
            const Settings back{{&axis_, beyond(burst.front(), -heading)}};
            co_await bench.actuator.apply(back, way_to(burst.front(), heading));
        }
    }

private:
    /// What earlier passes have shown, as factors on what the drivers say.
    struct Lessons {
        double slowness = 1;   ///< Of the detectors.
        double overspeed = 1;  ///< Of the motor, which on a virtual bench runs by the time factor.
        double caution = 1;    ///< For misses that those do not explain, as on a busy computer.
    };

    double place_of(const Step& step) const { return std::get<double>(*find_value(step.settings, &axis_)); }
    double heading_of(Burst burst) const { return place_of(burst.back()) < place_of(burst.front()) ? -1 : 1; }

    std::string format_speed(double speed) const {
        const double digit = std::pow(10, std::floor(std::log10(speed)) - 2);
        return axis_.dimension == Dimension::angle
                   ? fmt::format("{:.3g} deg/s", speed / (1_deg).si())
                   : format_si(std::round(speed / digit) * digit, axis_.dimension / Dimension::time);
    }

    /// Enough to take up the slack. The ramp may reach into the row, since positions are read and not assumed.
    double run_up() const { return std::max({spacing_, motor_.mechanics().backlash, play_of(plan_, axis_).distance}); }

    /// Where a run-up begins or a run-out ends, on the side `outward` of a step. It is cut short at a limit, and
    /// where a condition of a zone would begin to hold, whatever the other axes do.
    double beyond(const Step& step, double outward) const {
        const double place = place_of(step);
        double room = outward > 0 ? axis_.range.high - place : place - axis_.free_range().low;
        for (const Zone& zone : plan_.bench.keep_out.zones()) {
            for (const auto& [axis, other, between] : zone.conditions) {
                if (other != nullptr && (axis == &axis_ || other == &axis_)) room = 0;
                if (axis != &axis_) continue;
                if (outward > 0 && place <= between.low) room = std::min(room, between.low - place);
                if (outward < 0 && place >= between.high)
                    room = std::min(room, place - between.high - motor_.mechanics().backlash);
            }
        }
        return std::clamp(place + outward * std::clamp(room, 0.0, run_up()), axis_.range.low, axis_.range.high);
    }

    Duration hop_time(double distance, double usual_speed) const {
        return drivers::travel_time(distance, usual_speed, motor_.mechanics().acceleration) +
               queries_a_hop * motor_.query_time();
    }

    /// Where the flight's own speed begins or ends. A backlash of many spacings is crossed sooner in a move of its own.
    double edge_of_flight(const Step& step, double outward, double speed, double usual_speed) const {
        const double far = beyond(step, outward);
        const double near = place_of(step) + outward * spacing_;
        const double spare = (far - near) * outward;
        return spare > 0 && 1_s * (spare / speed) > 2 * hop_time(spare, usual_speed) ? near : far;
    }

    Task<> go_directly(Bench& bench, double place) const {
        const Settings there{{&axis_, place}};
        co_await bench.actuator.apply(there, directly(plan_, &axis_));
    }

    /// Where a run-up from below is cut short, the controller has to take up the slack.
    Direct way_to(const Step& first, double heading) const {
        const bool is_cut_short = std::abs(beyond(first, -heading) - place_of(first)) < run_up() * (1 - 1e-6);
        return is_cut_short && heading > 0 ? Direct() : directly(plan_, &axis_);
    }

    std::vector<Value> exposures() const {
        std::vector<Value> values(plan_.bench.catalog.all().size());
        for (const Parameter& parameter : plan_.bench.catalog.all()) {
            if (parameter.role == Role::exposure && parameter.instrument->exposure)
                values[parameter.index] = parameter.instrument->exposure->si();
        }
        return values;
    }

    Duration expected_of(const std::vector<Probe>& probes) const {
        return std::max({std::ranges::max_element(probes, {}, &Probe::expected)->expected, shortest_point / headroom,
                         fewest_queries_a_point * motor_.query_time() / headroom});
    }
    Duration time_a_point(const std::vector<Probe>& probes) const { return expected_of(probes) * headroom; }
    Duration time_a_point(const std::vector<Probe>& probes, const Lessons& lessons) const {
        return time_a_point(probes) * lessons.slowness * lessons.caution;
    }

    void learn_from(const Pass& pass, const PassOutcome& outcome) const {
        const Lessons before = lessons_;
        if (outcome.usual_point > 0_s)
            lessons_.slowness = std::max(outcome.usual_point / expected_of(pass.probes), 1.0);
        if (const double ratio = outcome.mean_speed / pass.speed; ratio > caution_after_a_miss)
            lessons_.overspeed = std::max(lessons_.overspeed, ratio);
        const double slowing = lessons_.slowness * lessons_.overspeed / (before.slowness * before.overspeed);
        if (outcome.delivered >= std::min(pass.places.size(), long_pass)) {
            lessons_.caution = std::max(lessons_.caution / caution_after_a_miss, 1.0);
        } else if (outcome.delivered < short_pass && slowing < caution_after_a_miss) {
            lessons_.caution = std::min(lessons_.caution * caution_after_a_miss, most_caution);
        }
    }

    const Plan& plan_;
    const Parameter& axis_;
    const drivers::Motor& motor_;
    double spacing_;
    mutable Lessons lessons_;  ///< Only the loop touches it.
};

}  // namespace

void require_flyable(const Series& series, const yaml::Node& blamed) {
    const Parameter& parameter = series.parameter();
    const auto refuse = [&](const std::string& why) {
        blamed.fail(fmt::format("{} cannot fly: {}", parameter.name, why), "Take its points in steps");
    };
    if (parameter.role == Role::wavelength)
        refuse("it has no documented sweep that tells when it is at which wavelength");
    if (parameter.role != Role::axis) refuse("it is not a stage or a rotator");
    if (parameter.motion.motor == nullptr) refuse("its driver cannot hold a speed and read the position on the way");
    if (series.spacing() == 0) refuse("that needs a range of two or more points, evenly spaced");
}

std::shared_ptr<const Pacer> make_flight(const Plan& plan, const Series& series, const yaml::Node& blamed) {
    require_flyable(series, blamed);
    const auto varies = [](const Parameter* reading) { return may_vary_in_flight(*reading); };
    if (plan.detectors.empty() && std::ranges::none_of(plan.readings, varies))
        blamed.fail("a fly scan takes its speed from a detector, and there is none", "Name one in 'measure'");
    if (plan.approach.contains(&series.parameter()))
        blamed.fail("a fly scan has a run-up of its own", "Take " + series.parameter().name + " out of 'approach'");
    return std::make_shared<Flight>(plan, series);
}

std::shared_ptr<const Pacer> flight_in_sweep(const Plan& plan) {
    for (const Sweep::Entry& entry : plan.sweep.entries()) {
        for (const Series& series : entry.series) {
            if (!series.flown()) continue;
            const yaml::Node& key = *series.flown();
            require_flyable(series, key);
            if (&entry != &plan.sweep.entries().back())
                key.fail("only the innermost entry of a sweep can fly", "Make this entry the last");
            if (entry.series.size() > 1) key.fail("an axis flies by itself", "Give it an entry of its own");
            if (!plan.sweep.has_rows()) key.fail("a fly scan takes its points in order", "Take out 'shuffle'");
            return make_flight(plan, series, key);
        }
    }
    return nullptr;
}

double speed_of(const Catalog& catalog, const Parameter& axis, const std::vector<Value>& values) {
    const Parameter& speed = catalog.at(axis.instrument->name() + "." + axis.motion.motor->speed_name());
    const auto* value = std::get_if<double>(&values[speed.index]);
    if (value == nullptr) throw Error(Cause::instrument, speed.name + " is not known", "Run 'lightbench home'");
    return *value;
}

}  // namespace lightbench::daemon
