#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "sim/bench/emulators/apt_unit.hpp"
#include "sim/bench/emulators/emulators.hpp"
#include "sim/bench/emulators/motion.hpp"

namespace lightbench::virtual_bench {
namespace {

using apt::Id;
using drivers::little_endian;
using drivers::read_little_endian;

constexpr auto set_jog = static_cast<Id>(0x0416);
constexpr auto set_stored_relative = static_cast<Id>(0x0445);
constexpr auto set_stored_absolute = static_cast<Id>(0x0450);
constexpr std::uint8_t ramped_stop = 2;

/// From the manual's table, apart from the driver's own arithmetic. Per millimetre or degree.
struct Mechanics {
    double counts;
    double velocity;
    double acceleration;
    double travel;  ///< 0 for a rotary stage.
    bool is_servo = false;
    /// The mode in which its forward switch reads true: 2 makes on contact, and 3 breaks. 0 where it is not modelled.
    int forward_switch = 0;
};

std::string long_word(double value) { return little_endian(std::llround(value), 4); }

class Motors final : public AptUnit {
public:
    Motors(const yaml::Node& options, Wiring wires, std::string model, int serial, std::vector<Mechanics> stages)
        : AptUnit(options, std::move(wires), std::move(model), serial, static_cast<int>(stages.size())) {
        const bool homed = options.get("homed", false);
        for (int channel = 0; channel < channel_count(); ++channel) {
            const Mechanics& stage = stages[channel];
            const double unit = stage.travel > 0 ? (1_mm).si() : (1_deg).si();
            const auto play = options.find("play");
            const double slack = play ? std::abs(play->si(stage.travel > 0 ? Dimension::length : Dimension::angle)) : 0;
            // Before homing, the counter reads zero wherever the stage was left.
            const double start = homed ? 0 : stage.travel > 0 ? stage.travel / 3 : 17;
            axes_.push_back({stage, unit, Motion(wiring(), start, slack / unit), start, homed});
            set_parameters_of_power_up(channel);
        }
    }

    State state() const override {
        State state{{"actuator", actuator_}};
        for (int channel = 0; channel < channel_count(); ++channel) {
            const Axis& axis = axes_[channel];
            const std::string prefix = prefix_of(channel);
            state[prefix.empty() ? (axis.stage.travel > 0 ? "position" : "angle") : prefix.substr(0, 1)] = axis.place();
            state[prefix + "lost"] = axis.lost * axis.unit;
            state[prefix + "homing"] = axis.homing;
            state[prefix + "homed"] = axis.homed;
            state[prefix + "moving"] = axis.motion.moving();
            state[prefix + "rest_current"] = read_little_endian<std::uint16_t>(parameter(channel, Id::set_current));
            if (axis.stage.is_servo) state[prefix + "proportional_gain"] = number(channel, Id::set_servo_gains, 0);
            state[prefix + "speed"] = number(channel, Id::set_velocity, 8) / axis.stage.velocity * axis.unit;
        }
        return state;
    }

    std::vector<double> positions() const override {
        std::vector<double> positions;
        positions.reserve(axes_.size());
        for (const Axis& axis : axes_) positions.push_back(axis.place());
        return positions;
    }

    void set(const std::string& key, const std::string& value) override {
        for (int channel = 0; channel < channel_count(); ++channel) {
            Axis& axis = axes_[channel];
            const auto distance = [&] {
                return parse_si(value, axis.stage.travel > 0 ? Dimension::length : Dimension::angle) / axis.unit;
            };
            if (key == prefix_of(channel) + "jog") return axis.motion.push(distance());
            if (key != prefix_of(channel) + "lose") continue;
            axis.lost += distance();
            return;
        }
        if (key == "fault") {
            std::string text = little_endian(0, 2) + value;
            text.resize(66);
            return reply(0, Id::fault_text, text);
        }
        if (key == "runaway") {
            runaway_ = std::array{0, 1, -1}.at(choose(value, {"off", "forwards", "backwards"}));
            return;
        }
        if (key == "loop") {
            for (int channel = 0; channel < channel_count(); ++channel)
                parameter(channel, Id::set_stepper_loop)[0] = static_cast<char>(1 + choose(value, {"open", "closed"}));
            return;
        }
        const std::map<std::string, bool*> switches{{"end_messages", &end_messages_}, {"jammed", &jammed_},
                                                    {"slow_start", &slow_start_},     {"jog_bits", &jog_bits_},
                                                    {"both_ways", &both_ways_},       {"rounds", &rounds_},
                                                    {"disabled", &disabled_}};
        if (!switches.contains(key)) return AptUnit::set(key, value);
        *switches.at(key) = choose(value, {"off", "on"}) == 1;
    }

    void power_cycle() override {
        end_hang();
        for (int channel = 0; channel < channel_count(); ++channel) {
            Axis& axis = axes_[channel];
            axis.halt();
            axis.homed = false;
            axis.zero = axis.motion.motor();
            set_parameters_of_power_up(channel);
        }
    }

private:
    struct Axis {
        Mechanics stage;
        double unit;
        Motion motion;
        double zero;  ///< Where the counter reads 0.
        bool homed;
        bool homing = false;
        double lost = 0;  ///< Steps that the motor missed, which the counter does not know of.
        Loop::Handle starting;

        double place() const { return (motion.load() - lost) * unit; }
        void halt() {
            starting = nullptr;
            motion.stop();
            homing = false;
        }
    };

    std::string prefix_of(int channel) const { return channel_count() > 1 ? std::string{"xyz"[channel], '_'} : ""; }

    void set_parameters_of_power_up(int channel) {
        const Mechanics& stage = axes_[channel].stage;
        // A stepper powers up with speeds at which it barely turns. A servo remembers usable ones.
        const double speed = stage.velocity * (stage.is_servo ? (stage.travel > 0 ? 2 : 10) : 1e-4);
        parameter(channel, Id::set_velocity) = long_word(0) + long_word(stage.acceleration * 4) + long_word(speed);
        parameter(channel, Id::set_homing) =
            little_endian(2, 2) + little_endian(1, 2) + long_word(speed) + long_word(0);
        parameter(channel, Id::set_limit_switches) =
            little_endian(1, 2) + little_endian(1, 2) + long_word(0) + long_word(0) + little_endian(1, 2);
        parameter(channel, set_jog) =
            little_endian(2, 2) + long_word(stage.counts) + parameter(channel, Id::set_velocity) + little_endian(2, 2);
        parameter(channel, Id::set_current) = little_endian(10, 2) + little_endian(30, 2);
        for (const Id id : {Id::set_backlash, set_stored_relative, set_stored_absolute})
            parameter(channel, id) = long_word(0);
        parameter(channel, Id::set_bow_index) = little_endian(0, 2);
        parameter(channel, Id::set_stepper_loop) = little_endian(1, 2) + std::string(32, '\0');
        if (stage.is_servo) parameter(channel, Id::set_servo_gains) = std::string(16, '\0') + little_endian(0xF, 2);
    }

    void changed(int channel, Id set) override {
        if (!rounds_) return;
        // A real LTS150 holds 0 for the mode of its soft limits.
        if (set == Id::set_limit_switches) parameter(channel, set).replace(12, 2, little_endian(0, 2));
        if (set == Id::set_velocity) parameter(channel, set)[8] &= ~0xF;
    }

    void handle(int channel, const apt::Message& message) override {
        Axis& axis = axes_[channel];
        const auto given = [&](Id stored) {
            return message.data.empty() ? number(channel, stored, 0)
                                        : read_little_endian<std::int32_t>(message.data, 2);
        };
        switch (message.id) {
            case Id::request_position:
                return reply(channel, apt::next(message.id), long_word(counter(axis)));
            case Id::set_position:
                axis.zero = axis.motion.motor() - read_little_endian<std::int32_t>(message.data, 2) / axis.stage.counts;
                return;
            case Id::request_status_bits:
                return reply(channel, apt::next(message.id), little_endian(status(channel), 4));
            case Id::request_stepper_status:
            case Id::request_servo_status:
                return reply(channel, apt::next(message.id), status_block(channel));
            case Id::move_absolute:
                return start(channel, given(set_stored_absolute));
            case Id::move_relative:
                return start(channel, std::round(counter(axis)) + given(set_stored_relative));
            case Id::set_actuator:
                actuator_ = message.first;
                return;
            case Id::home:
                return home(channel);
            case Id::stop:
                return stop(channel, message.second == ramped_stop);
            default:
                return;
        }
    }

    void report_status(int channel) override {
        const Id request = axes_[channel].stage.is_servo ? Id::request_servo_status : Id::request_stepper_status;
        report(channel, apt::next(request), status_block(channel));
    }

    double number(int channel, Id set, int offset) const {
        return read_little_endian<std::int32_t>(parameter(channel, set), offset);
    }
    static double counter(const Axis& axis) { return (axis.motion.motor() - axis.zero) * axis.stage.counts; }
    bool enabled(int channel) const { return !disabled_ && parameter(channel, Id::set_enable) == "\1"; }

    std::uint32_t status(int channel) const {
        const Axis& axis = axes_[channel];
        std::uint32_t bits = 0x100 | (enabled(channel) ? 0x80000000 : 0) | (axis.homed ? apt::status::homed : 0);
        if (axis.motion.moving()) bits |= (axis.motion.moving_forward() ? 0x10 : 0x20) | (axis.homing ? 0x200 : 0);
        if (axis.stage.travel > 0 && axis.motion.motor() >= axis.stage.travel + overtravel) bits |= 1;
        if (axis.stage.travel > 0 && axis.motion.motor() <= -overtravel) bits |= 2;
        if (jog_bits_) bits |= 0xC0;
        if (both_ways_) bits |= 0x30;
        return misreads_switch(channel) ? bits ^ 1 : bits;
    }
    bool misreads_switch(int channel) const {
        const int mode = read_little_endian<std::uint16_t>(parameter(channel, Id::set_limit_switches));
        const int own = axes_[channel].stage.forward_switch;
        return own != 0 && (mode == 2 || mode == 3) && mode != own;
    }
    std::string status_block(int channel) const {
        return long_word(counter(axes_[channel])) + long_word(0) + little_endian(status(channel), 4);
    }

    void end(int channel, Id id, const std::string& data) {
        if (end_messages_) report(channel, id, data);
    }

    void start(int channel, double counts) {
        if (!slow_start_) return move(channel, counts);
        axes_[channel].starting = wiring().loop.after(200_ms, [=, this] { move(channel, counts); });
    }

    void move(int channel, double counts) {
        if (!enabled(channel)) return;
        Axis& axis = axes_[channel];
        double target = axis.zero + counts / axis.stage.counts;
        if (jammed_) target = std::midpoint(target, axis.motion.motor());
        // With no encoder, a closed loop never sees its target come nearer.
        const int runaway = parameter(channel, Id::set_stepper_loop)[0] == 2 ? 1 : runaway_;
        if (runaway != 0) target = axis.motion.motor() + runaway * 1e4;
        const double reachable =
            axis.stage.travel > 0 ? std::clamp(target, -overtravel, axis.stage.travel + overtravel) : target;
        if (reachable != target && runaway == 0) breach("a move ran into a limit switch");
        // The controller ends every move forwards, to take up the play.
        std::deque<double> waypoints{reachable};
        const double backlash = number(channel, Id::set_backlash, 0) / axis.stage.counts;
        if (reachable < axis.motion.motor() && backlash > 0) waypoints.push_front(reachable - backlash);
        axis.homing = false;
        axis.motion.go(waypoints, number(channel, Id::set_velocity, 8) / axis.stage.velocity, acceleration(channel),
                       [this, channel, id = reachable == target ? Id::move_completed : Id::stopped] {
                           end(channel, id, status_block(channel));
                       });
    }

    void stop(int channel, bool is_ramped) {
        Axis& axis = axes_[channel];
        axis.starting = nullptr;
        if (!is_ramped) axis.halt();
        axis.motion.brake([this, channel, &axis] {
            axis.homing = false;
            end(channel, Id::stopped, status_block(channel));
        });
    }

    void home(int channel) {
        if (!enabled(channel)) return;
        Axis& axis = axes_[channel];
        axis.homed = false;
        if (misreads_switch(channel)) return breach("homing ran into the end stop");
        axis.homing = true;
        const double switch_position = axis.stage.travel > 0 ? -overtravel : -4;
        axis.motion.go({switch_position, 0}, number(channel, Id::set_homing, 4) / axis.stage.velocity,
                       acceleration(channel), [this, channel, &axis] {
                           axis.zero = axis.lost = 0;
                           axis.homed = true;
                           axis.homing = false;
                           end(channel, Id::homed, "");
                       });
    }

    double acceleration(int channel) const {
        return number(channel, Id::set_velocity, 4) / axes_[channel].stage.acceleration;
    }

    static constexpr double overtravel = 0.3;
    std::deque<Axis> axes_;
    int actuator_ = 0;
    bool end_messages_ = true;
    bool jammed_ = false;
    bool disabled_ = false;    ///< Whatever it is told.
    bool slow_start_ = false;  ///< It reports rest for a moment after a command to move.
    bool jog_bits_ = false;    ///< They stay set at rest.
    bool both_ways_ = false;   ///< So do both of the bits for moving.
    bool rounds_ = false;      ///< Parameters read back a little other than they were set.
    int runaway_ = 0;          ///< The direction in which every move goes on without end.
};

std::size_t stage_choice(const yaml::Node& options, const std::vector<std::string>& stages) {
    return options.find("stage") ? options["stage"].choice(stages) : 0;
}

}  // namespace

std::unique_ptr<Emulator> make_k10cr1(const yaml::Node& options, Wiring wiring) {
    return std::make_unique<Motors>(allow_instrument_keys(options, {"homed", "play"}), std::move(wiring), "K10CR1",
                                    55000101, std::vector<Mechanics>{{409600.0 / 3, 7329109, 1502, 0}});
}

std::unique_ptr<Emulator> make_kdc101(const yaml::Node& options, Wiring wiring) {
    allow_instrument_keys(options, {"stage", "homed", "play"});
    const Mechanics stage = stage_choice(options, {"Z825", "PRM1Z8"}) == 0
                                ? Mechanics{34554.96, 772981.37, 263.84, 25, true}
                                : Mechanics{1919.6418578623391, 42941.66, 14.66, 0, true};
    return std::make_unique<Motors>(options, std::move(wiring), "KDC101", 27000101, std::vector{stage});
}

std::unique_ptr<Emulator> make_bsc203(const yaml::Node& options, Wiring wiring) {
    const auto actuator = allow_instrument_keys(options, {"stage", "homed", "play", "actuator"}).find("actuator");
    const int forward_switch = actuator && actuator->choice({"DRV001", "DRV208"}) == 1 ? 2 : 3;
    const Mechanics direct{819200, 43974656, 9012, 4, false, forward_switch};
    const Mechanics sideways = stage_choice(options, {"NanoMax-300", "NanoMax-600"}) == 0
                                   ? direct
                                   : Mechanics{546133.33, 29316437, 6008, 4, false, forward_switch};
    return std::make_unique<Motors>(options, std::move(wiring), "BSC203", 70000101,
                                    std::vector{sideways, sideways, direct});
}

std::unique_ptr<Emulator> make_kst101(const yaml::Node& options, Wiring wiring) {
    allow_instrument_keys(options, {"stage", "homed", "play"});
    const Mechanics stage = stage_choice(options, {"ZST225", "ZFS13"}) == 0
                                ? Mechanics{2008645.63, 107824097.5, 22097.3, 25}
                                : Mechanics{2184533.33, 117265749.2, 24111.85, 13};
    return std::make_unique<Motors>(options, std::move(wiring), "KST101", 26000101, std::vector{stage});
}

std::unique_ptr<Emulator> make_lts(const yaml::Node& options, Wiring wiring) {
    allow_instrument_keys(options, {"stage", "homed", "play", "hardware"});
    const int travel = stage_choice(options, {"LTS150", "LTS300"}) == 0 ? 150 : 300;
    auto stage = std::make_unique<Motors>(options, std::move(wiring), "LTS" + std::to_string(travel), 45000101,
                                          std::vector{Mechanics{409600, 21987328, 4506, static_cast<double>(travel)}});
    stage->set("rounds", "on");
    return stage;
}

}  // namespace lightbench::virtual_bench
