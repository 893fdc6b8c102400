#include "daemon/bench/actuator.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "daemon/bench/read_back.hpp"
#include "daemon/log.hpp"
#include "drivers/motor.hpp"

namespace lightbench::daemon {
namespace {

using Role = Parameter::Role;

Task<> store_outcome(Task<bool> task, std::shared_ptr<bool> outcome) { *outcome = co_await std::move(task); }

Task<> stop_axis(const Parameter& axis, bool reconnect) {
    if (reconnect && !axis.instrument->connected()) co_await axis.instrument->connect();
    co_await axis.motion.halt();
}

/// A filter's wavelength or its bandwidth, each of which limits the other.
bool is_of_band(const Assignment& change) {
    const Parameter& parameter = *change.parameter;
    return parameter.instrument->parts().filter != nullptr &&
           (parameter.role == Role::wavelength || parameter.name.ends_with(".bandwidth"));
}

}  // namespace

void Actuator::note_at_rest(const Parameter& parameter) {
    active_.erase(&parameter);
    unhalted_.erase(&parameter);
}

Task<> Actuator::write(Assignment change, Direct direct) {
    const Role role = change.parameter->role;
    const bool stays_active = role == Role::passing && change.value == on;
    if (stays_active || (role == Role::axis && !change.parameter->instrument->is_ideal()))
        active_.insert(change.parameter);
    change.parameter->last_read = Value();
    if (change.parameter == direct.axis) {
        const drivers::Motor::DirectMove move{std::get<double>(change.value), direct.play, direct.speed};
        co_await direct.axis->instrument->call(direct.axis->motion.motor->move_directly(move));
    } else {
        co_await change.parameter->write(change.value);
    }
    if (role == Role::axis && needs_confirming(*change.parameter)) co_await confirm_arrival(change);
    if (!stays_active) note_at_rest(*change.parameter);
}

Task<> Actuator::halt(const Parameter& axis) {
    co_await axis.motion.halt();
    note_at_rest(axis);
}

Task<> Actuator::refuse_overshoot(const Parameter& axis, double target) {
    // Most targets are safe from anywhere, and need no reading.
    if (!axis.overshoots(axis.motion.travel.low, target) && !axis.overshoots(axis.motion.travel.high, target))
        co_return;
    const Value position = co_await axis.read();
    axis.check_move(std::get<double>(position), target);
}

Task<> Actuator::write_in_turn(Settings changes) {
    // A filter passes light only once it is tuned.
    std::ranges::stable_partition(changes, [](const Assignment& change) {
        return change.parameter->role != Role::passing || change.value == off;
    });
    for (auto change = changes.begin(); change != changes.end(); ++change) {
        const auto other = is_of_band(*change) ? std::find_if(change + 1, changes.end(), is_of_band) : changes.end();
        if (other != changes.end()) {
            try {
                co_await write(*change);
                continue;
            } catch (const Error& error) {
                if (error.cause() != Cause::out_of_range) throw;
            }
            // If the new band fits at all, it can be reached in the other order.
            co_await write(*other);
        }
        co_await write(std::move(*change));
    }
}

Task<> Actuator::move_in_legs(std::vector<Settings> legs, Direct direct) {
    for (const Settings& leg : legs) {
        std::vector<Task<>> moves;
        moves.reserve(leg.size());
        for (const Assignment& move : leg) moves.push_back(write(move, direct));
        co_await together(std::move(moves));
    }
}

Task<Positions> Actuator::guarded_positions() const {
    Positions positions(catalog_.all().size());
    for (const Parameter* axis : keep_out_.axes()) {
        const bool homed = co_await axis->motion.homed();
        if (!homed) {
            throw Error(Cause::instrument, axis->name + " is not homed, so the keep-out zones cannot be checked",
                        "Run 'lightbench home'");
        }
        const Value position = co_await read_steadily(*axis);
        positions[axis->index] = std::get<double>(position);
    }
    co_return positions;
}

Task<> Actuator::apply(Settings changes, Direct direct) {
    std::vector<Task<>> lanes;
    std::vector<Settings> by_instrument;
    Settings guarded;
    Settings speeds;
    std::vector<const Parameter*> to_light;
    for (Assignment& change : changes) {
        const Parameter* parameter = change.parameter;
        if (parameter->instrument == nullptr) continue;
        if (!parameter->instrument->connected() && change.value != off) co_await parameter->instrument->connect();
        if (parameter->motion.turning_point && parameter != direct.axis)
            co_await refuse_overshoot(*parameter, std::get<double>(change.value));
        if (lights_.switches(*parameter)) {
            if (change.value == on) to_light.push_back(parameter);
            if (change.value == off) co_await lights_.turn_off(*parameter);
        } else if (keep_out_.involves(parameter)) {
            guarded.push_back(std::move(change));
        } else if (parameter->role == Role::axis) {
            lanes.push_back(write(std::move(change), direct));
        } else if (parameter->role == Role::speed) {
            speeds.push_back(std::move(change));
        } else {
            auto lane = std::ranges::find(by_instrument, parameter->instrument,
                                          [](const Settings& others) { return others.front().parameter->instrument; });
            if (lane == by_instrument.end()) lane = by_instrument.emplace(lane);
            lane->push_back(std::move(change));
        }
    }
    if (!speeds.empty()) co_await write_in_turn(std::move(speeds));
    if (!guarded.empty()) {
        Positions positions = co_await guarded_positions();
        lanes.push_back(move_in_legs(keep_out_.route(positions, guarded), direct));
    }
    for (Settings& lane : by_instrument) lanes.push_back(write_in_turn(std::move(lane)));
    if (!lanes.empty()) co_await together(std::move(lanes));
    for (const Parameter* gate : to_light) co_await lights_.turn_on(*gate);
}

Task<> Actuator::refuse_risky_homing(const Parameter& axis) const {
    for (const Zone& zone : keep_out_.zones()) {
        if (!zone.involves(&axis)) continue;
        // Homing may sweep the whole travel, so another axis of the zone must be known to be clear of it.
        bool clear = false;
        for (const Zone::Condition& condition : zone.conditions) {
            if (clear || condition.axis == &axis || condition.other != nullptr) continue;
            const bool homed = co_await condition.axis->motion.homed();
            if (!homed) continue;
            const Value position = co_await condition.axis->read();
            clear = std::get<double>(position) <= condition.between.low ||
                    std::get<double>(position) >= condition.between.high;
        }
        if (clear) continue;
        throw Error(Cause::out_of_range, "homing " + axis.name + " could enter the keep-out zone '" + zone.name + "'",
                    "Make sure that the way is clear, then home it with --force");
    }
}

Task<> Actuator::home_one(const Parameter& axis) {
    co_await axis.instrument->connect();
    active_.insert(&axis);
    co_await axis.motion.home();
    note_at_rest(axis);
    if (!co_await axis.motion.homed())
        throw Error(Cause::instrument, axis.name + " is still not homed", "Check that it is free to move");
}

Task<> Actuator::home(std::vector<const Parameter*> axes, bool force) {
    std::vector<Task<>> free_axes;
    for (const Parameter* axis : axes) {
        if (keep_out_.involves(axis)) {
            if (!force) co_await refuse_risky_homing(*axis);
            co_await home_one(*axis);
        } else {
            free_axes.push_back(home_one(*axis));
        }
    }
    co_await together(std::move(free_axes));
}

Task<> Actuator::undo(const Parameter& parameter, bool reconnect) {
    try {
        Task<> stopping = parameter.role == Role::axis ? stop_axis(parameter, reconnect) : parameter.write(off);
        const drivers::Motor* motor = parameter.motion.motor;
        const Duration braking =
            motor != nullptr ? 1_s * (motor->usual_speed() / motor->mechanics().acceleration) : 0_s;
        co_await within(2_s + braking, parameter.name, std::move(stopping));
        note_at_rest(parameter);
    } catch (const Error& error) {
        log_warning("could not stop " + parameter.name + ": " + error.problem());
        if (parameter.role == Role::axis && active_.contains(&parameter)) unhalted_[&parameter] = error.problem();
    }
}

std::string Actuator::alarm() const {
    if (unhalted_.empty()) return {};
    std::vector<std::string> troubles;
    troubles.reserve(unhalted_.size());
    for (const auto& [axis, cause] : unhalted_)
        troubles.push_back(fmt::format("{} did not confirm its halt ({})", axis->name, cause));
    return fmt::format("AN AXIS MAY STILL BE MOVING: stop it by hand. {}", fmt::join(troubles, "; "));
}

Task<bool> Actuator::make_safe(bool even_if_dark) {
    const auto dark = std::make_shared<bool>(false);
    std::vector<Task<>> first;
    std::vector<Task<>> second;
    first.push_back(store_outcome(lights_.darken(even_if_dark), dark));
    for (const Parameter* parameter : active_)
        (parameter->role == Role::axis ? first : second).push_back(undo(*parameter, even_if_dark));
    co_await together(std::move(first));
    // Behind light that is confirmed off, a filter stays as it was set, for the next run or command.
    const bool has_gate = std::ranges::count(catalog_.all(), Role::gate, &Parameter::role) > 0;
    if (!*dark || !has_gate) co_await together(std::move(second));
    co_return *dark;
}

}  // namespace lightbench::daemon
