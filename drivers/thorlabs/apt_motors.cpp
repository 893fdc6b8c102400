#include <cmath>

#include "drivers/thorlabs/apt_controller.hpp"
#include "drivers/thorlabs/stages.hpp"
#include "drivers/thorlabs/thorlabs.hpp"

namespace lightbench::drivers::thorlabs {
namespace {

using apt::Id;

constexpr Duration polling_interval = 50_ms;
/// A controller may still report rest for a moment after a command.
constexpr Duration time_to_start = 500_ms;
constexpr int tries_to_start = 3;

std::string word(std::int64_t value) { return little_endian(value, 2); }
std::string long_word(double value) { return little_endian(std::llround(value), 4); }

/// One motor, in its stage's millimetres or degrees.
class AptMotor {
public:
    AptMotor(AptChannel channel, Motor motor, const Stage& stage)
        : channel_(std::move(channel)), motor_(motor), stage_(stage) {}

    const Stage& stage() const { return stage_; }

    /// Controllers power up with parameters at which they barely move, or home the wrong way.
    Task<> prepare() const {
        constexpr int reverse = 2;
        constexpr int reverse_switch = 1;
        constexpr int ignore_soft_limits = 1;
        const double counts = stage_.counts_per_unit;
        const double velocity = counts * velocity_scale(motor_);
        const std::string motion = long_word(0) + long_word(stage_.acceleration * counts * acceleration_scale(motor_)) +
                                   long_word(stage_.speed * velocity);
        const std::string homing = word(reverse) + word(reverse_switch) + long_word(stage_.homing_speed * velocity) +
                                   long_word(stage_.homing_offset * counts);
        const std::string switches = word(stage_.forward_switch) + word(stage_.reverse_switch) + long_word(0) +
                                     long_word(0) + word(ignore_soft_limits);
        co_await channel_.configure(Id::set_limit_switches, switches);
        co_await channel_.configure(Id::set_velocity, motion);
        co_await channel_.configure(Id::set_homing, homing);
        co_await channel_.configure(Id::set_backlash, long_word(stage_.backlash * counts));
        co_await channel_.configure(Id::set_enable, 1);
    }

    Duration move_time(double distance) const {
        const double ramp = stage_.speed / stage_.acceleration;
        distance = std::abs(distance);
        return 1_s * (distance > stage_.speed * ramp ? distance / stage_.speed + ramp
                                                     : 2 * std::sqrt(distance / stage_.acceleration));
    }

    Task<double> position() const {
        const std::int32_t count = co_await counter();
        const double position = count / stage_.counts_per_unit;
        co_return reached_ ? in_turn(*reached_, position) : position;
    }

    Task<bool> homed() const {
        const auto bits = co_await status();
        co_return (bits & apt::status::homed) != 0;
    }

    Task<> move_to(double target, std::function<void()> still_wanted) {
        const bool is_homed = co_await homed();
        if (!is_homed) throw Error(Cause::instrument, "the axis is not homed", "Run 'lightbench home'");
        const double start = co_await position();
        const double longest = stage_.rotary ? std::abs(target - start) + 360 : std::abs(target - start);
        const bool whole_turns = stage_.rotary && std::abs(target - start) > 180 &&
                                 std::abs(in_turn(target, start) - target) <= stage_.tolerance;
        co_await drive({Id::move_absolute, target, 2 * move_time(longest) + 5_s, whole_turns}, std::move(still_wanted));
    }

    Task<> home(std::function<void()> still_wanted) {
        // The controller may have been switched off and on while its link stayed up.
        if (!co_await homed()) co_await prepare();
        const double longest = (stage_.rotary ? 360 : stage_.travel.high) + 2 * stage_.homing_offset;
        co_await drive({Id::home, 0, 2_s * (longest / stage_.homing_speed) + 10_s}, std::move(still_wanted));
    }

    Task<> halt() {
        constexpr std::uint8_t ramped = 2;  // An abrupt stop can lose a stepper's position.
        halted_.issue();
        for (const Duration deadline = monotonic_now() + 5_s; monotonic_now() < deadline;) {
            const int endings = channel_.news().endings;
            co_await channel_.send(Id::stop, "", ramped, Priority::urgent);
            const auto bits = co_await status();
            if ((bits & apt::status::busy) == 0) co_return;
            co_await channel_.await_ending(endings, polling_interval);
        }
        throw Error(Cause::instrument, "the motor does not stop", "Switch its controller off");
    }

    std::function<void()> watch_for_halt() const { return halted_.watch(); }

private:
    struct Move {
        Id command;
        double target;
        Duration limit;
        bool whole_turns = false;  ///< It ends facing as it began, so a counter that wraps cannot show its arrival.
    };

    Task<std::int32_t> counter() const {
        const std::string data = co_await channel_.query(Id::request_position, 4);
        co_return read_little_endian<std::int32_t>(data);
    }

    /// Whether a rotation counter wraps is not documented.
    double in_turn(double target, double position) const {
        return stage_.rotary ? in_turn_of(target * 1_deg, position * 1_deg) / 1_deg : position;
    }

    Task<std::uint32_t> status() const {
        const std::string data = co_await channel_.query(Id::request_status_bits, 4);
        co_return read_little_endian<std::uint32_t>(data);
    }

    /// The message that ends a move only cuts a wait short: it can be lost, or belong to an earlier move.
    Task<> drive(Move move, std::function<void()> still_wanted) {
        const auto [command, target, limit, whole_turns] = move;
        const std::string data = command == Id::home ? "" : long_word(target * stage_.counts_per_unit);
        const Duration deadline = monotonic_now() + limit;
        bool may_have_wrapped = !whole_turns;
        reached_.reset();
        channel_.news().fault.reset();
        for (int attempt = 0; attempt < tries_to_start; ++attempt) {
            const int endings_before = channel_.news().endings;
            co_await channel_.send(command, data, 0, Priority::normal, still_wanted);
            const Duration sent = monotonic_now();
            bool moved = false;
            for (int endings = endings_before;;) {
                co_await channel_.await_ending(endings, polling_interval);
                endings = channel_.news().endings;
                const auto bits = co_await status();
                still_wanted();
                require_no_fault();
                if (monotonic_now() > deadline) {
                    co_await halt();
                    throw Error(Cause::timeout, "the move took over " + to_string(limit),
                                "Check that the stage is free");
                }
                if ((bits & apt::status::busy) != 0) {
                    moved = true;
                    if (!may_have_wrapped)
                        may_have_wrapped = std::abs(std::remainder(co_await position() - target, 360)) > 10;
                    continue;
                }
                const std::int32_t count = co_await counter();
                const double counted = count / stage_.counts_per_unit;
                const double miss = std::abs((may_have_wrapped ? in_turn(target, counted) : counted) - target);
                const bool overdue = monotonic_now() > sent + time_to_start;
                const bool began = moved || endings != endings_before;
                const bool arrived = miss <= stage_.tolerance && (bits & apt::status::homed) != 0;
                // Within tolerance, but not begun, is also how a small step looks before it starts.
                const bool exact = count == std::llround(target * stage_.counts_per_unit) && command != Id::home;
                if (arrived && (began || exact || (overdue && attempt > 0))) {
                    reached_ = target;
                    co_return;
                }
                if (overdue && began) throw stopped_short(miss, bits);
                if (overdue) break;
            }
        }
        throw Error(Cause::instrument, "the motor does not start", "Check the motor's cable, and that it is enabled");
    }

    void require_no_fault() const {
        if (const auto fault = std::exchange(channel_.news().fault, std::nullopt)) {
            throw Error(Cause::instrument, "the controller reports a fault: " + *fault,
                        "Check the stage, then home it");
        }
    }

    Error stopped_short(double miss, std::uint32_t bits) const {
        const std::string distance = stage_.rotary ? to_string(miss * 1_deg) : to_string(miss * 1_mm);
        const std::string where = (bits & apt::status::hard_limits) != 0 ? " at a limit switch," : "";
        return {Cause::instrument, "the stage stopped" + where + " " + distance + " from its target",
                "Check that it is free to move, then home it"};
    }

    AptChannel channel_;
    Motor motor_;
    Stage stage_;
    Countermand halted_;
    std::optional<double> reached_;  ///< The last move's target, if it got there.
};

template <class Q>
class MotorAxis final : public Axis<Q> {
public:
    MotorAxis(AptMotor& motor, Q unit) : motor_(motor), unit_(unit) {}

    Range<Q> travel() const override { return {motor_.stage().travel.low * unit_, motor_.stage().travel.high * unit_}; }
    Duration move_time(Q distance) const override { return motor_.move_time(distance / unit_) + 5_ms; }
    Q turning_point(Q from, Q to) const override {
        const auto count_at = [&](Q place) { return std::llround(place / unit_ * motor_.stage().counts_per_unit); };
        return count_at(to) < count_at(from) ? to - motor_.stage().backlash * unit_ : to;
    }
    std::optional<Q> tolerance() const override { return motor_.stage().tolerance * unit_; }
    Task<> move_to(Q target) override {
        require_within("the target", target, travel());
        co_await motor_.move_to(target / unit_, motor_.watch_for_halt());
    }
    Task<Q> position() override {
        const double units = co_await motor_.position();
        co_return (units * unit_);
    }
    Task<> halt() override { return motor_.halt(); }
    Task<> home() override { return motor_.home(motor_.watch_for_halt()); }
    Task<bool> homed() override { return motor_.homed(); }

private:
    AptMotor& motor_;
    Q unit_;
};

class MotorController final : public AptController {
public:
    MotorController(const DeviceEntry& entry, Context& context, Motor motor, const std::string& name,
                    std::uint32_t serial_prefix)
        : AptController(entry, context, {name, serial_prefix, motor == Motor::bsc203}), motor_(motor) {
        for (int bay = 0; bay < 3; ++bay) stages_.push_back(stage_of(entry.options, motor, bay));
    }

    Parts parts() override {
        Parts parts;
        for (auto& [bay, axes] : axes_) {
            const std::string name = motor_ == Motor::bsc203 ? std::string(1, "xyz"[bay]) : "position";
            parts.axes.push_back(stages_[bay].rotary ? NamedAxis{"angle", &axes.rotary}
                                                     : NamedAxis{name, &axes.linear});
        }
        return parts;
    }

private:
    struct Axes {
        AptMotor motor;
        MotorAxis<Length> linear{motor, 1_mm};
        MotorAxis<Angle> rotary{motor, 1_deg};
    };

    Task<> prepare() override {
        const auto channels = co_await open_channels();
        for (const auto& [bay, channel] : channels) {
            const auto& axes = axes_.try_emplace(bay, AptMotor(channel, motor_, stages_[bay])).first->second;
            co_await axes.motor.prepare();
        }
    }

    Motor motor_;
    std::vector<Stage> stages_;
    std::map<int, Axes> axes_;
};

}  // namespace

std::unique_ptr<Device> make_k10cr1(const DeviceEntry& entry, Context& context) {
    allow_port_keys(entry, {"speed", "backlash", "count"});
    return std::make_unique<MotorController>(entry, context, Motor::k10cr1, "K10CR1", 55);
}

std::unique_ptr<Device> make_kdc101(const DeviceEntry& entry, Context& context) {
    allow_port_keys(entry, {"stage", "speed", "backlash", "count"});
    return std::make_unique<MotorController>(entry, context, Motor::kdc101, "KDC101", 27);
}

std::unique_ptr<Device> make_bsc203(const DeviceEntry& entry, Context& context) {
    allow_port_keys(entry, {"stage", "speed", "backlash", "count"});
    return std::make_unique<MotorController>(entry, context, Motor::bsc203, "BSC203", 70);
}

}  // namespace lightbench::drivers::thorlabs
