#include <algorithm>
#include <array>
#include <cmath>

#include "sim/bench/emulators/apt_unit.hpp"
#include "sim/bench/emulators/emulators.hpp"
#include "sim/bench/emulators/text_emulator.hpp"

namespace lightbench::virtual_bench {
namespace {

using apt::Id;
using drivers::little_endian;

constexpr double most_volts = 75;
constexpr Length travel = 20_um;

/// Three piezos, each at a share of its travel.
class Piezos {
public:
    double share(int axis) const {
        const Output& output = outputs_.at(axis);
        return output.creeping_since ? std::min(output.share + (now() - *output.creeping_since) / 4_s, 1.0)
                                     : output.share;
    }
    void hold(int axis, double share) { outputs_.at(axis) = {share}; }
    /// As told by a command, unless it runs away.
    void drive(int axis, double to) { outputs_.at(axis) = runs_away ? Output{share(axis), now()} : Output{to}; }

    std::vector<double> positions() const {
        return {share(0) * travel.si(), share(1) * travel.si(), share(2) * travel.si()};
    }
    Emulator::State state() const {
        Emulator::State state;
        for (int axis = 0; axis < 3; ++axis) {
            state[{"xyz"[axis]}] = positions().at(axis);
            state[fmt::format("{}_voltage", "xyz"[axis])] = share(axis) * most_volts;
        }
        return state;
    }

    bool runs_away = false;  ///< A command starts the output rising to its limit.

private:
    struct Output {
        double share = 0;
        std::optional<Duration> creeping_since;
    };
    std::array<Output, 3> outputs_{};
};

/// A BPC303, or with one channel a KPZ101. Each answers the queries that the manual lists for it, and one more: the
/// BPC303 that for its travel, and the KPZ101 that for its status.
class AptPiezo final : public AptUnit {
public:
    AptPiezo(const yaml::Node& options, Wiring wiring, std::string model, int serial, int channels)
        : AptUnit(options, std::move(wiring), std::move(model), serial, channels),
          knows_travel_(options.get("knows_travel", true)) {
        zeroed_.fill(options.get("homed", false));
        for (int channel = 0; channel < channels; ++channel) {
            parameter(channel, Id::set_piezo_loop) = "\1";
            if (is_cube()) {
                parameter(channel, Id::set_cube_piezo_limit) = little_endian(1, 2) + little_endian(1, 6);
            } else {
                parameter(channel, Id::set_piezo_limit) = little_endian(std::lround(10 * most_volts), 4);
            }
        }
    }

    void set(const std::string& key, const std::string& value) override {
        if (key != "runaway") return AptUnit::set(key, value);
        piezos_.runs_away = choose(value, {"off", "forwards"}) == 1;
    }
    State state() const override {
        if (!is_cube()) return piezos_.state();
        const double limit = std::array{75, 100, 150}.at((parameter(0, Id::set_cube_piezo_limit)[0] + 2U) % 3);
        return {{"position", positions()[0]}, {"voltage", piezos_.share(0) * limit}};
    }
    std::vector<double> positions() const override {
        std::vector<double> all = piezos_.positions();
        all.resize(channel_count());
        return all;
    }

private:
    bool is_cube() const { return channel_count() == 1; }

    static constexpr double full_scale = 32767;

    bool closed_loop(int channel) const { return parameter(channel, Id::set_piezo_loop)[0] % 2 == 0; }

    std::string level(int channel) const { return little_endian(std::lround(piezos_.share(channel) * full_scale), 2); }

    void changed(int channel, Id set) override {
        if (set == Id::set_piezo_loop) piezos_.hold(channel, piezos_.share(channel));
    }

    void drive(int channel, const apt::Message& message) {
        const double share = drivers::read_little_endian<std::int16_t>(message.data, 2) / full_scale;
        if (share < 0) return breach("a negative voltage");
        if (parameter(channel, Id::set_enable) == "\1" &&
            closed_loop(channel) == (message.id == Id::set_piezo_position))
            piezos_.drive(channel, share);
    }

    void handle(int channel, const apt::Message& message) override {
        const Id answer = apt::next(message.id);
        for (const Id set : {Id::set_piezo_voltage, Id::set_piezo_position}) {
            if (message.id == set) drive(channel, message);
            if (message.id == apt::next(set)) reply(channel, answer, level(channel));
        }
        if (is_cube()) {
            if (message.id == Id::request_piezo_status)
                reply(channel, answer, level(channel) + level(channel) + status(channel));
            return;
        }
        if (message.id == Id::request_piezo_travel)
            reply(channel, answer, little_endian(knows_travel_ ? std::lround(travel / 100_nm) : 0, 2));
        if (message.id == Id::request_piezo_bits) reply(channel, answer, status(channel));
        if (message.id != Id::zero_piezo) return;
        piezos_.hold(channel, 0);
        zeroed_.at(channel) = false;
        zeroing_.at(channel) = after(10_s, [this, channel] {
            zeroed_.at(channel) = true;
            zeroing_.at(channel) = nullptr;
        });
    }
    void report_status(int channel) override {
        report(channel, apt::next(Id::request_piezo_status), level(channel) + level(channel) + status(channel));
    }

    std::string status(int channel) const {
        const std::uint32_t bits = 0x101 | (zeroed_.at(channel) ? 0x10 : 0) | (zeroing_.at(channel) ? 0x20 : 0) |
                                   (closed_loop(channel) ? 0x400 : 0);
        return little_endian(bits, 4);
    }

    bool knows_travel_;
    Piezos piezos_;
    std::array<bool, 3> zeroed_{};
    std::array<Loop::Handle, 3> zeroing_;
};

class Mdt693b final : public TextEmulator {
public:
    Mdt693b(const yaml::Node& options, Wiring wiring)
        : TextEmulator(std::move(wiring), 115200),
          serial_(options.get<std::string>("serial", "1502121520-04")),
          old_(options.find("firmware") && options["firmware"].choice({"1.09", "1.05"}) == 1) {}

    State state() const override { return piezos_.state(); }
    std::vector<double> positions() const override { return piezos_.positions(); }
    void set(const std::string& key, const std::string& value) override {
        choose(key, {"runaway"});
        piezos_.runs_away = choose(value, {"off", "forwards"}) == 1;
    }

private:
    std::string answer(const std::string& line) override {
        const std::string echo = echo_ ? line + "\r" : "";
        const auto reply = execute(lowered(line));
        if (!reply) return echo + (old_ ? "!" : "CMD_NOT_DEFINED>");
        const std::string body = reply->empty() ? "" : *reply + "\r";
        return echo + (old_ ? "*" + body : body + ">");
    }

    std::optional<std::string> execute(const std::string& command) {
        if (command == "id?") {
            return fmt::format(
                "\rModel MDT693B Piezo Control Module\rFirmware Version: {}\rVoltage Range: 0V to "
                "75V\rSerial#:{}\rFriendly Name:MDT693B",
                old_ ? "1.05" : "1.09", serial_);
        }
        if (command == "serial?") return serial_;
        if (command == "vlimit?") return old_ ? "[  75]" : "[0]";
        if (command == "echo=0" || command == "echo=1") echo_ = command.back() == '1';
        if (command.starts_with("echo")) return echo_ ? "[Echo On]" : "[Echo Off]";
        const int axis = command[0] - 'x';
        if (axis < 0 || axis > 2) return std::nullopt;
        // The read-back is a measurement, a little off.
        if (command.substr(1) == "voltage?") return fmt::format("[{:6.1f}]", piezos_.share(axis) * most_volts + 0.12);
        const auto volts = decimal(drivers::word_after(command, "voltage="));
        if (!volts) return std::nullopt;
        if (*volts < 0 || *volts > most_volts) {
            breach("a voltage past the limit");
        } else {
            piezos_.drive(axis, *volts / most_volts);
        }
        return "";
    }

    std::string serial_;
    bool old_;
    bool echo_ = true;
    Piezos piezos_;
};

}  // namespace

std::unique_ptr<Emulator> make_bpc303(const yaml::Node& options, Wiring wiring) {
    return std::make_unique<AptPiezo>(allow_instrument_keys(options, {"homed", "knows_travel"}), std::move(wiring),
                                      "BPC303", 71000101, 3);
}

std::unique_ptr<Emulator> make_kpz101(const yaml::Node& options, Wiring wiring) {
    return std::make_unique<AptPiezo>(allow_instrument_keys(options, {}), std::move(wiring), "KPZ101", 29000101, 1);
}

std::unique_ptr<Emulator> make_mdt693b(const yaml::Node& options, Wiring wiring) {
    return std::make_unique<Mdt693b>(allow_instrument_keys(options, {"firmware"}), std::move(wiring));
}

}  // namespace lightbench::virtual_bench
