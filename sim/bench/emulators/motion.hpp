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
    /// Moves it at once, as a hand does. It does nothing while the motor runs.
    void push(double distance);

    bool moving() const { return !waypoints_.empty(); }
    bool moving_forward() const { return moving() && waypoints_.front() >= from_; }
    double motor() const;
    double load() const;

private:
    void begin_leg();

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
    Duration leg_time_;
    Loop::Handle leg_;
};

}  // namespace lightbench::virtual_bench
