#pragma once

#include <deque>

#include "sim/bench/emulator.hpp"

namespace lightbench::virtual_bench {

/// A motor that takes time, and a load that follows it with some play. Distances are in any one unit.
class Motion {
public:
    Motion(const Wiring& wiring, double start, double play)
        : loop_(wiring.loop), time_factor_(wiring.time_factor), from_(start), load_(start), play_(play) {}

    /// Visits `waypoints` in turn, in place of any move under way.
    void go(std::deque<double> waypoints, double speed, double acceleration, std::function<void()> arrived);
    void stop();
    /// Slows down as it would at the end of a move. `stopped` is called at once if it is at rest.
    void brake(std::function<void()> stopped);
    /// Moves it at once, as a hand does. It does nothing while the motor runs.
    void push(double distance);

    bool moving() const { return !waypoints_.empty(); }
    bool moving_forward() const { return moving() && waypoints_.front() >= from_; }
    double motor() const;
    double load() const;

private:
    /// One stretch in one direction, in the instrument's own seconds.
    struct Leg {
        double top_speed = 0;
        double rising = 0;
        double cruising = 0;
        double falling = 0;

        double seconds() const { return rising + cruising + falling; }
        double speed_at(double time) const;
        double distance_at(double time) const;
    };

    void begin_leg();
    void follow(const Leg& leg);
    double time_in_leg() const;

    Loop& loop_;
    double time_factor_;
    double from_;
    double load_;
    double play_;
    double speed_ = 0;
    double acceleration_ = 0;
    std::deque<double> waypoints_;
    std::function<void()> arrived_;
    Duration began_;
    Leg leg_;
    Loop::Handle leg_ends_;
};

}  // namespace lightbench::virtual_bench
