#include "drivers/supervised_axis.hpp"

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>

#include <algorithm>
#include <boost/asio/this_coro.hpp>
#include <cmath>

#include "drivers/countermand.hpp"
#include "drivers/motor.hpp"
#include "drivers/ranges.hpp"

namespace lightbench::drivers {
namespace {

/// A motor's start is read just after its command has gone, where that delays nothing and it has hardly moved.
constexpr Duration time_to_first_look = 10_ms;
constexpr Duration time_between_looks = 30_ms;
/// A servo can pass its target by about what it travels in this time.
constexpr Duration servo_lag = 20_ms;
constexpr double whole_turn = (360_deg).si();

/// Judges the positions that are read during one move.
class Watch {
public:
    struct Move {
        double target;
        double leeway;
        double backlash = 0;  ///< By which a move downwards passes its target.
        double speed = 0;     ///< Of a motor, as is the acceleration.
        double acceleration = 0;
        bool is_rotary = false;
        bool may_take_short_way = false;
        std::optional<double> expected_start;
    };

    explicit Watch(const Move& move) : move_(move) {}

    void note(double reading) {
        // A rotator may count from zero again after each turn.
        unwrapped_ =
            move_.is_rotary && unwrapped_ ? *unwrapped_ + std::remainder(reading - *unwrapped_, whole_turn) : reading;
        if (!knows_start()) return note_start(reading);
        const double distance = std::min(distance_from_span(reading), distance_from_span(*unwrapped_));
        // Most links have no checksum, so one reading proves nothing.
        if (outside_ > 0 && distance >= outside_) strayed_ = distance;
        outside_ = distance;
    }

    bool knows_start() const { return readings_to_start_ == 0; }
    bool is_in_doubt() const { return !knows_start() || outside_ > 0; }
    /// By how much, once that is certain.
    std::optional<double> strayed() const { return strayed_; }

private:
    /// A start that is not the expected one is read twice.
    void note_start(double start) {
        const bool is_expected = move_.expected_start && std::abs(start - *move_.expected_start) <= move_.leeway;
        readings_to_start_ = is_expected ? 0 : readings_to_start_ - 1;
        const double distance = std::abs(move_.target - start);
        cover(start);
        cover(move_.target + std::copysign(overshoot_after(distance), move_.target - start));
        // A short move may already have passed its target. One downwards has two legs.
        if (start > move_.target - move_.backlash - move_.leeway) {
            cover(move_.target - move_.backlash - overshoot_after(distance + move_.backlash));
            cover(move_.target + overshoot_after(move_.backlash));
        }
        if (move_.may_take_short_way) cover(start + std::remainder(move_.target - start, whole_turn));
    }
    double overshoot_after(double leg) const {
        return std::min(move_.speed, std::sqrt(leg * move_.acceleration)) * servo_lag.si();
    }
    void cover(double place) { span_ = {std::min(span_.low, place), std::max(span_.high, place)}; }
    double distance_from_span(double place) const {
        return std::max({0.0, span_.low - move_.leeway - place, place - span_.high - move_.leeway});
    }

    Move move_;
    Range<double> span_{move_.target, move_.target};
    int readings_to_start_ = 2;
    std::optional<double> unwrapped_;
    double outside_ = 0;
    std::optional<double> strayed_;
};

template <class Q>
class SupervisedAxis : public Axis<Q> {
public:
    SupervisedAxis(Axis<Q>& axis, Supervision supervision)
        : axis_(axis),
          motor_(dynamic_cast<Motor*>(&axis)),
          offset_(Q::from_si(supervision.offset)),
          leeway_(supervision.leeway) {}

    Range<Q> travel() const override { return {axis_.travel().low + offset_, axis_.travel().high + offset_}; }
    Duration move_time(Q distance) const override { return axis_.move_time(distance); }
    Q turning_point(Q from, Q to) const override {
        const Q turn = axis_.turning_point(from - offset_, to - offset_);
        return turn == to - offset_ ? to : turn + offset_;
    }
    std::optional<Q> tolerance() const override { return axis_.tolerance(); }

    Task<> move_to(Q target) override {
        const Q own = controllers(target);
        const auto [backlash, speed] =
            motor_ != nullptr ? std::pair(motor_->mechanics().backlash, motor_->usual_speed()) : std::pair(0.0, 0.0);
        co_await watched(axis_.move_to(own), own, backlash, speed);
    }
    Task<Q> position() override {
        // A reading that was asked for before a move says nothing about it.
        const std::shared_ptr<Watch> watch = watch_.lock();
        const Q own = co_await axis_.position();
        if (watch) watch->note(own.si());
        last_read_ = own.si();
        last_read_at_ = monotonic_now();
        co_return own + offset_;
    }
    Task<> halt() override {
        halted_.issue();
        return axis_.halt();
    }
    Task<> home() override {
        last_read_.reset();
        return axis_.home();
    }
    Task<bool> homed() override { return axis_.homed(); }

protected:
    /// Refuses a target beyond the travel in the bench's own terms.
    Q controllers(Q target) const {
        require_within("the target", target, travel());
        return std::clamp(target - offset_, axis_.travel().low, axis_.travel().high);
    }

    /// `target` is the controller's.
    Task<> watched(Task<> move, Q target, double backlash, double speed) {
        if (!leeway_) co_return co_await std::move(move);
        constexpr bool is_rotary = std::is_same_v<Q, Angle>;
        const auto watch = std::make_shared<Watch>(
            Watch::Move{.target = target.si(),
                        .leeway = *leeway_,
                        .backlash = backlash,
                        .speed = speed,
                        .acceleration = motor_ != nullptr ? motor_->mechanics().acceleration : 0,
                        .is_rotary = is_rotary,
                        .may_take_short_way = is_rotary && motor_ == nullptr,
                        .expected_start = last_read_});
        watch_ = watch;
        const auto still_wanted = halted_.watch();
        // Any other axis may jump, or not answer on its way.
        if (motor_ == nullptr) co_await read_start(*watch);
        const Executor executor = co_await boost::asio::this_coro::executor;
        const Job moving(executor, unless_halted(still_wanted, std::move(move)));
        const absl::Cleanup leaving = [&] { moving.cancel(); };
        for (Duration pause = time_to_first_look; !watch->strayed() && !co_await moving.wait(pause);
             pause = time_between_looks) {
            // A fly scan's own readings serve as well.
            if (watch->is_in_doubt() || monotonic_now() > last_read_at_ + time_between_looks / 2) co_await look(moving);
            if (watch->is_in_doubt() && !watch->strayed() && !moving.done()) co_await look(moving);
        }
        if (!watch->strayed()) co_return co_await moving.result();
        moving.cancel();
        co_await (motor_ != nullptr ? motor_->halt_abruptly() : axis_.halt());
        throw Error(Cause::instrument,
                    fmt::format("the axis strayed {} beyond the span of its move to {}, and was halted",
                                to_string(Q::from_si(*watch->strayed() + *leeway_)), to_string(target + offset_)),
                    motor_ != nullptr
                        ? "Check the cable and 'stage', switch the controller off and on, and home it"
                        : "Check the controller. If it only takes up backlash, give its device a 'leeway'");
    }

    Motor& motor() const { return *motor_; }

private:
    static Task<> unless_halted(std::function<void()> still_wanted, Task<> move) {
        still_wanted();
        co_await std::move(move);
    }

    Task<> read_start(const Watch& watch) {
        try {
            while (!watch.knows_start()) co_await position();
        } catch (const NoReading&) {
            co_return;  // The driver says what that means for the move.
        }
    }

    /// Nobody asks for its result, so a link that has failed is left for the move to report.
    Task<> read_once() { co_await position(); }

    /// Breaking off a query costs the link its step, so one is given a moment to end after the move has.
    Task<> look(Job moving) {
        const Job looking(co_await boost::asio::this_coro::executor, read_once());
        const absl::Cleanup leaving = [&] { looking.cancel(); };
        for (bool is_over = false; !is_over;) {
            is_over = moving.done();
            if (co_await looking.wait(time_between_looks)) break;
        }
    }

    Axis<Q>& axis_;
    Motor* motor_;
    Q offset_;
    std::optional<double> leeway_;
    Countermand halted_;
    std::weak_ptr<Watch> watch_;  ///< Of the move under way.
    std::optional<double> last_read_;
    Duration last_read_at_;
};

template <class Q>
class SupervisedMotor final : public SupervisedAxis<Q>, public Motor {
public:
    using SupervisedAxis<Q>::SupervisedAxis;

    Mechanics mechanics() const override { return this->motor().mechanics(); }
    std::string speed_name() const override { return this->motor().speed_name(); }
    double usual_speed() const override { return this->motor().usual_speed(); }
    Duration query_time() const override { return this->motor().query_time(); }
    bool has_slack() const override { return this->motor().has_slack(); }
    Task<> halt_abruptly() override { return this->motor().halt_abruptly(); }
    Task<> move_directly(DirectMove move) override {
        const Q own = this->controllers(Q::from_si(move.target));
        move.target = own.si();
        co_await this->watched(this->motor().move_directly(move), own, move.play, move.speed.value_or(usual_speed()));
    }
};

}  // namespace

double usual_leeway(Range<double> travel, Dimension dimension) {
    // A little more than controllers usually take up as backlash.
    const double most = dimension == Dimension::length  ? (60_um).si()
                        : dimension == Dimension::angle ? (1.5_deg).si()
                                                        : (3_V).si();
    return std::min((travel.high - travel.low) / 50, most);
}

template <class Q>
std::shared_ptr<Axis<Q>> supervised(Axis<Q>& axis, Supervision supervision) {
    if (dynamic_cast<Motor*>(&axis) != nullptr) return std::make_shared<SupervisedMotor<Q>>(axis, supervision);
    return std::make_shared<SupervisedAxis<Q>>(axis, supervision);
}

template std::shared_ptr<Axis<Length>> supervised(Axis<Length>&, Supervision);
template std::shared_ptr<Axis<Angle>> supervised(Axis<Angle>&, Supervision);
template std::shared_ptr<Axis<Voltage>> supervised(Axis<Voltage>&, Supervision);

}  // namespace lightbench::drivers
