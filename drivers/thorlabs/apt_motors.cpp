#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <atomic>
#include <cmath>

#include "drivers/homing_notes.hpp"
#include "drivers/motor.hpp"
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
constexpr int queries_timed = 5;

/// One motor, in its stage's millimetres or degrees.
class AptMotor {
public:
    AptMotor(AptChannel channel, Controller controller, const Stage& stage)
        : channel_(std::move(channel)), controller_(controller), stage_(stage), speed_(stage.speed) {}

    const Stage& stage() const { return stage_; }
    double speed() const { return speed_; }
    Duration query_time() const { return query_time_; }
    bool has_slack() const { return has_slack_; }

    /// `name` is this motor's among the `notes`.
    void keep_notes(std::shared_ptr<HomingNotes> notes, std::string name) {
        may_have_lost_steps_ = notes->has(name);
        notes_ = std::move(notes);
        note_name_ = std::move(name);
    }

    /// Controllers power up with parameters at which they barely move, or home the wrong way.
    Task<> prepare() {
        constexpr int reverse = 2;
        constexpr int reverse_switch = 1;
        // 1 ignores the soft limits. So does 0, which a real LTS150 holds in its place.
        constexpr AptField no_soft_limits{1, 2, 1};
        const double counts = stage_.counts_per_unit;
        const double velocity = counts * velocity_scale(controller_);
        const AptBlock homing{{reverse},
                              {reverse_switch},
                              AptField::rounded(stage_.homing_speed * velocity),
                              AptField::rounded(stage_.homing_offset * counts)};
        const AptBlock switches{
            {stage_.forward_switch}, {stage_.reverse_switch}, AptField::unused(4), AptField::unused(4), no_soft_limits};
        co_await prepare_drive();
        co_await channel_.configure(Id::set_limit_switches, switches);
        held_.clear();
        co_await hold_speed(speed_);
        co_await channel_.configure(Id::set_homing, homing);
        co_await hold_backlash(stage_.backlash);
        co_await channel_.enable();
        // An adapter's latency shows only in a query that follows another at once. A busy computer delays some.
        Duration quickest = 1_s;
        for (int query = 0; query < queries_timed; ++query) {
            const Duration began = monotonic_now();
            co_await status();
            quickest = std::min(quickest, monotonic_now() - began);
        }
        query_time_ = quickest;
    }

    Task<> set_speed(double speed) {
        speed_ = speed;
        held_.erase(Id::set_velocity);
        return hold_speed(speed);
    }

    /// A move at a speed of its own does not count as a change.
    Task<double> read_speed() const {
        const std::string data = co_await channel_.query(apt::next(Id::set_velocity), 12);
        const auto given = held_.find(Id::set_velocity);
        const double held = read_little_endian<std::int32_t>(data, 8);
        if (given == held_.end()) co_return speed_;
        if (holds(data, given->second)) co_return speed_*(held / static_cast<double>(given->second.back().value));
        if (!co_await homed()) throw NoReading("the controller has lost its settings", "Run 'lightbench home'");
        co_return held / (stage_.counts_per_unit * velocity_scale(controller_));
    }

    Task<double> position() const {
        const std::int32_t count = co_await counter();
        const double counted = count / stage_.counts_per_unit;
        const double position = std::clamp(load_before_, counted, counted + play_);
        co_return reached_ ? in_turn(*reached_, position) : position;
    }

    Task<bool> homed() const {
        const auto bits = co_await status();
        co_return (bits & apt::status::homed) != 0 && !may_have_lost_steps_;
    }

    Task<> move_to(double target, std::function<void()> still_wanted) {
        const double start = co_await starting_point(true);
        if (target < start && target >= start - play_) {
            // The counter is already below the target, so the controller would take up no backlash.
            co_await hold_backlash(0);
            co_await go(start, target - play_, speed_, still_wanted);
        }
        begin_with_play(start, target, 0);
        co_await hold_backlash(stage_.backlash);
        co_await go(start, target, speed_, std::move(still_wanted));
        play_ = 0;
        has_slack_ = has_slack_ && target == start;
    }

    Task<> move_directly(Motor::DirectMove move, std::function<void()> still_wanted) {
        const double start = co_await starting_point(!move.speed && move.play == 0);
        const double half_a_count = 0.5 / stage_.counts_per_unit;
        if (std::abs(move.target - start) > half_a_count) has_slack_ = move.target < start;
        begin_with_play(start, move.target, move.play);
        co_await hold_backlash(0);
        co_await go(start, move.target - (has_slack_ ? move.play : 0), move.speed.value_or(speed_),
                    std::move(still_wanted));
        play_ = move.play;
        co_await hold_speed(speed_);
    }

    Task<> home(std::function<void()> still_wanted) {
        // The controller may have been switched off and on while its link stayed up.
        if (!co_await homed()) co_await prepare();
        // In the other actuator's mode, a switch reads as pressed wherever it is not.
        if (stage_.switch_is_assumed && (co_await status() & apt::status::hard_limits) != 0) {
            throw Error(Cause::instrument, "a limit switch reads as pressed, so homing could run into the end stop",
                        "Name the stage's 'actuator' in the bench file: DRV001 or DRV208");
        }
        play_ = 0;
        has_slack_ = false;
        const double longest = (stage_.rotary ? 360 : stage_.travel.high) + 2 * stage_.homing_offset;
        co_await drive({Id::home, 0, 2_s * (longest / stage_.homing_speed) + 10_s}, std::move(still_wanted));
        may_have_lost_steps_ = false;
        if (notes_) notes_->remove(note_name_);
    }

    Task<> halt(bool is_abrupt = false) {
        constexpr std::uint8_t abrupt = 1;
        constexpr std::uint8_t ramped = 2;
        halted_.issue();
        may_have_lost_steps_ = may_have_lost_steps_ || is_abrupt;
        // Afterwards, so that the disk cannot delay the halt.
        const absl::Cleanup noting = [notes = is_abrupt ? notes_ : nullptr, name = note_name_] {
            if (notes) notes->add(name);
        };
        const int endings_before = channel_.news().endings;
        for (const Duration deadline = monotonic_now() + 5_s; monotonic_now() < deadline;) {
            const int endings = channel_.news().endings;
            co_await channel_.send(Id::stop, "", is_abrupt ? abrupt : ramped, Priority::urgent);
            const auto bits = co_await status();
            if (!apt::is_busy(bits, channel_.news().endings != endings_before)) co_return co_await hold_speed(speed_);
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

    /// What Thorlabs' own program tells a controller about its motor. Not every firmware reads these back.
    Task<> prepare_drive() const {
        constexpr int moving_current = 30;
        constexpr int trapezoidal = 0;
        constexpr int all_terms = 0xF;
        if (stage_.actuator != 0) co_await channel_.name_actuator(stage_.actuator);
        if (const auto [proportional, integral, differential, limit] = stage_.gains; proportional != 0) {
            const AptBlock gains{{proportional, 4}, {integral, 4}, {differential, 4}, {limit, 4}, {all_terms}};
            co_await channel_.send(Id::set_servo_gains, bytes_of(gains));
        }
        if (stage_.rest_current != 0)
            co_await channel_.send(Id::set_current, bytes_of({{stage_.rest_current}, {moving_current}}));
        if (controller_ == Controller::bsc203 || controller_ == Controller::lts)
            co_await channel_.send(Id::set_bow_index, little_endian(trapezoidal, 2));
        if (controller_ == Controller::bsc203 || controller_ == Controller::kst101) co_await open_loop();
    }

    /// With no encoder to close it, a closed loop would never let the motor stop.
    Task<> open_loop() const {
        constexpr char open = 1;
        constexpr char closed = 2;
        for (int attempt = 0; attempt < tries_to_start; ++attempt) {
            co_await channel_.send(Id::set_stepper_loop, open + std::string(33, '\0'));
            const auto held = co_await if_answered(apt_reply_time, channel_.query(apt::next(Id::set_stepper_loop), 1));
            if (!held || held->front() != closed) co_return;
        }
        throw Error(Cause::instrument, "the controller stays in closed loop", "Switch it off and on");
    }

    /// Sends a block of parameters, unless the controller is known to hold it.
    Task<> hold(Id set, AptBlock block) {
        if (const auto given = held_.find(set); given != held_.end() && given->second == block) co_return;
        held_.erase(set);
        co_await channel_.configure(set, block);
        held_[set] = std::move(block);
    }
    Task<> hold_speed(double speed) {
        const double counts = stage_.counts_per_unit;
        return hold(
            Id::set_velocity,
            {AptField::unused(4), AptField::rounded(stage_.acceleration * counts * acceleration_scale(controller_)),
             AptField::rounded(std::max(speed * counts * velocity_scale(controller_), 1.0))});
    }
    Task<> hold_backlash(double distance) {
        return hold(Id::set_backlash, {AptField::rounded(distance * stage_.counts_per_unit)});
    }

    /// On the way up, the load waits until the motor has taken up the slack that the last move left.
    void begin_with_play(double start, double target, double play) {
        load_before_ = start;
        play_ = target >= start ? std::max(play_, play) : play;
    }

    /// With `roughly`, the last move's target will do, which saves a query.
    Task<double> starting_point(bool roughly) const {
        const bool is_homed = co_await homed();
        if (!is_homed) throw Error(Cause::instrument, "the axis is not homed", "Run 'lightbench home'");
        if (roughly && reached_ && play_ == 0) co_return *reached_;
        co_return co_await position();
    }

    Task<> go(double start, double target, double speed, std::function<void()> still_wanted) {
        const bool whole_turns = stage_.rotary && std::abs(target - start) > 180 &&
                                 std::abs(in_turn(target, start) - target) <= stage_.tolerance;
        // It may have been moved by hand since `start` was known.
        const double anywhere = stage_.rotary ? 360 : stage_.travel.high;
        const Duration longest =
            travel_time(std::abs(target - start) + stage_.backlash * 2, speed, stage_.acceleration) +
            travel_time(anywhere, std::max(speed_, stage_.speed), stage_.acceleration);
        co_await hold_speed(speed);
        co_await drive({Id::move_absolute, target, 2 * longest + 5_s, whole_turns}, std::move(still_wanted));
    }

    Task<std::int32_t> counter() const {
        const std::string data = co_await channel_.query(Id::request_position, 4);
        co_return read_little_endian<std::int32_t>(data);
    }

    /// Whether a rotation counter wraps is not documented.
    double in_turn(double target, double position) const {
        return stage_.rotary ? in_turn_of(target * 1_deg, position * 1_deg) / 1_deg : position;
    }

    Task<std::uint32_t> status() const { return channel_.status_bits(); }

    /// The message that ends a move can be lost, or belong to an earlier move. So unless it gives the very count that
    /// was asked for, it only cuts a wait short.
    Task<> drive(Move move, std::function<void()> still_wanted) {
        const auto [command, target, limit, whole_turns] = move;
        const auto target_count = std::llround(target * stage_.counts_per_unit);
        const std::string data = command == Id::home ? "" : little_endian(target_count, 4);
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
                const bool is_announced =
                    command != Id::home && endings != endings_before && channel_.news().completed_at == target_count;
                const std::uint32_t bits = is_announced ? 0 : co_await status();
                still_wanted();
                require_no_fault();
                if (is_announced) {
                    reached_ = target;
                    co_return;
                }
                if (monotonic_now() > deadline) {
                    co_await halt();
                    throw Error(Cause::timeout, "the move took over " + to_string(limit),
                                "Check that the stage is free");
                }
                if (apt::is_busy(bits, endings != endings_before)) {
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
                const bool exact = count == target_count && command != Id::home;
                if (arrived && (began || exact || (overdue && attempt > 0))) {
                    reached_ = target;
                    co_return;
                }
                if (overdue && began) throw stopped_short(miss, bits);
                if (overdue) break;
            }
        }
        if (channel_.news().reads_disabled) {
            throw Error(Cause::instrument, "the motor does not start, and its channel stays disabled",
                        "Enable it on the controller, or switch that off and on");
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
    Controller controller_;
    Stage stage_;
    double speed_;
    std::map<Id, AptBlock> held_;
    std::atomic<Duration> query_time_;
    // The load is where it was before the last move, unless the motor has pushed or pulled it since.
    double load_before_ = 0;
    double play_ = 0;
    bool has_slack_ = false;
    bool may_have_lost_steps_ = false;
    std::shared_ptr<HomingNotes> notes_;
    std::string note_name_;
    Countermand halted_;
    std::optional<double> reached_;  ///< The last move's target, if it got there.
};

template <class Q>
class MotorAxis final : public Axis<Q>, public Motor {
public:
    MotorAxis(AptMotor& motor, Q unit, std::string speed_name)
        : motor_(motor), unit_(unit), speed_name_(std::move(speed_name)) {}

    Setting speed() {
        const auto [low, high] = motor_.stage().speeds();
        return {.name = speed_name_,
                .dimension = Q::dimension / Dimension::time,
                .range = {low * unit_.si(), high * unit_.si()},
                .read = [this] { return read_speed(); },
                .write = [this](double to) { return set_speed(to); },
                .tolerance = Tolerance{.relative = 0.01}};
    }

    Range<Q> travel() const override { return {motor_.stage().travel.low * unit_, motor_.stage().travel.high * unit_}; }
    Duration move_time(Q distance) const override {
        return travel_time(distance / unit_, motor_.stage().speed, motor_.stage().acceleration) + 2 * query_time();
    }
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

    Mechanics mechanics() const override {
        return {motor_.stage().acceleration * unit_.si(), motor_.stage().backlash * unit_.si()};
    }
    std::string speed_name() const override { return speed_name_; }
    double usual_speed() const override { return motor_.speed() * unit_.si(); }
    Duration query_time() const override { return motor_.query_time(); }
    Task<> halt_abruptly() override { return motor_.halt(true); }
    bool has_slack() const override { return motor_.has_slack(); }
    Task<> move_directly(DirectMove move) override {
        require_within("the target", Q::from_si(move.target), travel());
        const double unit = unit_.si();
        const DirectMove in_units{move.target / unit, move.play / unit,
                                  move.speed ? std::optional(*move.speed / unit) : std::nullopt};
        co_await motor_.move_directly(in_units, motor_.watch_for_halt());
    }

private:
    Task<double> read_speed() const {
        const double units = co_await motor_.read_speed();
        co_return units* unit_.si();
    }
    Task<> set_speed(double to) {
        require_within("the speed", to, speed().range, Q::dimension / Dimension::time);
        co_await motor_.set_speed(to / unit_.si());
    }

    AptMotor& motor_;
    Q unit_;
    std::string speed_name_;
};

class MotorController final : public AptController {
public:
    MotorController(const DeviceEntry& entry, Context& context, Controller controller, AptModel model)
        : AptController(entry, context, std::move(model)),
          controller_(controller),
          name_(entry.name),
          notes_(HomingNotes::of(context)) {
        for (int bay = 0; bay < 3; ++bay) stages_.push_back(stage_of(entry.options, controller, bay));
    }

    Parts parts() override {
        Parts parts;
        for (auto& [bay, axes] : axes_) {
            const std::string name = controller_ == Controller::bsc203 ? std::string(1, "xyz"[bay]) : "position";
            parts.axes.push_back(stages_[bay].rotary ? NamedAxis{"angle", &axes.rotary}
                                                     : NamedAxis{name, &axes.linear});
            parts.settings.push_back(stages_[bay].rotary ? axes.rotary.speed() : axes.linear.speed());
        }
        return parts;
    }

private:
    struct Axes {
        Axes(const AptChannel& channel, Controller controller, const Stage& stage, const std::string& speed_name)
            : motor(channel, controller, stage), linear(motor, 1_mm, speed_name), rotary(motor, 1_deg, speed_name) {}

        AptMotor motor;
        MotorAxis<Length> linear;
        MotorAxis<Angle> rotary;
    };

    Task<> prepare() override {
        const auto channels = co_await open_channels();
        for (const auto& [bay, channel] : channels) {
            const std::string speed_name =
                controller_ == Controller::bsc203 ? "xyz"[bay] + std::string("_speed") : "speed";
            const auto [found, is_new] = axes_.try_emplace(bay, channel, controller_, stages_[bay], speed_name);
            AptMotor& motor = found->second.motor;
            // Some racks have no serial number of their own.
            const std::string unit = serial().ends_with("000000") ? name_ : serial();
            if (is_new && notes_) motor.keep_notes(notes_, unit + "-" + std::to_string(bay + 1));
            co_await motor.prepare();
        }
    }

    Controller controller_;
    std::string name_;
    std::shared_ptr<HomingNotes> notes_;
    std::vector<Stage> stages_;
    std::map<int, Axes> axes_;
};

}  // namespace

std::unique_ptr<Device> make_k10cr1(const DeviceEntry& entry, Context& context) {
    allow_port_keys(entry, {"speed", "backlash", "count"});
    return std::make_unique<MotorController>(entry, context, Controller::k10cr1, AptModel{"K10CR1", 55});
}

std::unique_ptr<Device> make_kdc101(const DeviceEntry& entry, Context& context) {
    allow_port_keys(entry, {"stage", "speed", "backlash", "count"});
    return std::make_unique<MotorController>(entry, context, Controller::kdc101, AptModel{"KDC101", 27});
}

std::unique_ptr<Device> make_bsc203(const DeviceEntry& entry, Context& context) {
    allow_port_keys(entry, {"stage", "actuator", "speed", "backlash", "count"});
    return std::make_unique<MotorController>(entry, context, Controller::bsc203, AptModel{"BSC203", 70, true});
}

std::unique_ptr<Device> make_kst101(const DeviceEntry& entry, Context& context) {
    allow_port_keys(entry, {"stage", "speed", "backlash", "count"});
    return std::make_unique<MotorController>(entry, context, Controller::kst101, AptModel{"KST101", 26});
}

std::unique_ptr<Device> make_lts(const DeviceEntry& entry, Context& context) {
    allow_port_keys(entry, {"stage", "speed", "backlash", "count"});
    return std::make_unique<MotorController>(entry, context, Controller::lts,
                                             AptModel{.name = "LTS", .serial_prefix = 45, .least_hardware = 3});
}

}  // namespace lightbench::drivers::thorlabs
