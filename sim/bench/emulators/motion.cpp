#include "sim/bench/emulators/motion.hpp"

#include <algorithm>
#include <cmath>

namespace lightbench::virtual_bench {

double Motion::Leg::speed_at(double time) const {
    if (time < rising) return top_speed * time / rising;
    return time <= rising + cruising ? top_speed : top_speed * (seconds() - time) / falling;
}

double Motion::Leg::distance_at(double time) const {
    if (time < rising) return speed_at(time) * time / 2;
    const double slowing = std::max(time - rising - cruising, 0.0);
    return top_speed * (time - slowing - rising / 2) + (top_speed + speed_at(time)) / 2 * slowing;
}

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
    leg_ends_ = nullptr;
}

void Motion::brake(std::function<void()> stopped) {
    if (!moving()) return stopped();
    const double speed = leg_.speed_at(time_in_leg());
    const double heading = moving_forward() ? 1 : -1;
    stop();
    const Leg leg{.top_speed = speed, .falling = speed / acceleration_};
    waypoints_ = {from_ + heading * leg.distance_at(leg.seconds())};
    arrived_ = std::move(stopped);
    follow(leg);
}

void Motion::push(double distance) {
    if (moving()) return;
    from_ += distance;
    load_ = load();
}

double Motion::motor() const {
    if (!moving()) return from_;
    return from_ + std::copysign(leg_.distance_at(time_in_leg()), waypoints_.front() - from_);
}

double Motion::load() const {
    const double driven = motor();
    return std::clamp(load_, driven, driven + play_);
}

void Motion::begin_leg() {
    const double distance = std::abs(waypoints_.front() - from_);
    const double top_speed = std::min(speed_, std::sqrt(distance * acceleration_));
    const double ramp = top_speed / acceleration_;
    follow({top_speed, ramp, distance > 0 ? std::max(distance / top_speed - ramp, 0.0) : 0, ramp});
}

double Motion::time_in_leg() const {
    return time_factor_ > 0 ? std::min((now() - began_).si() / time_factor_, leg_.seconds()) : leg_.seconds();
}

void Motion::follow(const Leg& leg) {
    leg_ = leg;
    began_ = now();
    leg_ends_ = loop_.after(std::min(leg.seconds() * time_factor_, 1e6) * 1_s, [this] {
        from_ = waypoints_.front();
        waypoints_.pop_front();
        load_ = std::clamp(load_, from_, from_ + play_);
        if (moving()) return begin_leg();
        std::exchange(arrived_, nullptr)();
    });
}

}  // namespace lightbench::virtual_bench
