#include "sim/bench/emulators/motion.hpp"

#include <algorithm>
#include <cmath>

namespace lightbench::virtual_bench {

void Motion::go(std::deque<double> waypoints, double speed, double acceleration, std::function<void()> arrived) {
    stop();
    waypoints_ = std::move(waypoints);
    speed_ = std::max(speed, 1e-9);
    acceleration_ = std::max(acceleration, 1e-9);
    arrived_ = std::move(arrived);
    begin_leg();
}

void Motion::stop() {
    load_ = load();
    from_ = motor();
    waypoints_.clear();
    leg_ = nullptr;
}

void Motion::push(double distance) {
    if (moving()) return;
    from_ += distance;
    load_ = load();
}

double Motion::motor() const {
    if (!moving()) return from_;
    return std::lerp(from_, waypoints_.front(), leg_time_ > 0_s ? std::min((now() - began_) / leg_time_, 1.0) : 1);
}

double Motion::load() const {
    const double driven = motor();
    return std::clamp(load_, driven, driven + play_);
}

void Motion::begin_leg() {
    const double distance = std::abs(waypoints_.front() - from_);
    const double ramp = speed_ / acceleration_;
    const double seconds =
        distance > speed_ * ramp ? distance / speed_ + ramp : 2 * std::sqrt(distance / acceleration_);
    began_ = now();
    leg_time_ = std::min(seconds * time_factor_, 1e6) * 1_s;
    leg_ = loop_.after(leg_time_, [this] {
        from_ = waypoints_.front();
        waypoints_.pop_front();
        load_ = std::clamp(load_, from_, from_ + play_);
        if (moving()) return begin_leg();
        std::exchange(arrived_, nullptr)();
    });
}

}  // namespace lightbench::virtual_bench
