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
struct Piezos {
    std::array<double, 3> shares{};

    std::vector<double> positions() const {
        return {shares[0] * travel.si(), shares[1] * travel.si(), shares[2] * travel.si()};
    }
    Emulator::State state() const {
        Emulator::State state;
        for (int axis = 0; axis < 3; ++axis) {
            state[{"xyz"[axis]}] = positions().at(axis);
            state[fmt::format("{}_voltage", "xyz"[axis])] = shares.at(axis) * most_volts;
        }
        return state;
    }
};

class Bpc303 final : public AptUnit {
public:
    Bpc303(const yaml::Node& options, Wiring wiring) : AptUnit(options, std::move(wiring), "BPC303", 71000101, 3) {
        zeroed_.fill(options.get("homed", false));
        for (int channel = 0; channel < 3; ++channel) {
            parameter(channel, Id::set_piezo_loop) = "\1";
            parameter(channel, Id::set_piezo_limit) = little_endian(std::lround(10 * most_volts), 4);
            hold(channel, 0);
        }
    }

    State state() const override { return piezos_.state(); }
    std::vector<double> positions() const override { return piezos_.positions(); }

private:
    static constexpr double full_scale = 32767;

    bool closed_loop(int channel) const { return parameter(channel, Id::set_piezo_loop)[0] % 2 == 0; }

    void hold(int channel, double share) {
        piezos_.shares.at(channel) = share;
        parameter(channel, Id::set_piezo_voltage) = little_endian(std::lround(share * full_scale), 2);
        parameter(channel, Id::set_piezo_position) = parameter(channel, Id::set_piezo_voltage);
    }

    void changed(int channel, Id set) override {
        if (set != Id::set_piezo_voltage && set != Id::set_piezo_position) return;
        const double share = drivers::read_little_endian<std::int16_t>(parameter(channel, set)) / full_scale;
        const bool obeyed =
            parameter(channel, Id::set_enable) == "\1" && closed_loop(channel) == (set == Id::set_piezo_position);
        if (share < 0) breach("a negative voltage");
        hold(channel, obeyed ? share : piezos_.shares.at(channel));
    }

    void handle(int channel, const apt::Message& message) override {
        if (message.id == Id::request_piezo_travel)
            reply(channel, apt::next(message.id), little_endian(std::lround(travel / 100_nm), 2));
        if (message.id == Id::request_piezo_status) reply(channel, apt::next(message.id), status(channel));
        if (message.id != Id::zero_piezo) return;
        hold(channel, 0);
        zeroed_.at(channel) = false;
        zeroing_.at(channel) = after(10_s, [this, channel] {
            zeroed_.at(channel) = true;
            zeroing_.at(channel) = nullptr;
        });
    }
    void report_status(int channel) override { report(channel, apt::next(Id::request_piezo_status), status(channel)); }

    std::string status(int channel) const {
        const std::uint32_t bits = 0x101 | (zeroed_.at(channel) ? 0x10 : 0) | (zeroing_.at(channel) ? 0x20 : 0) |
                                   (closed_loop(channel) ? 0x400 : 0);
        return parameter(channel, Id::set_piezo_voltage) + parameter(channel, Id::set_piezo_position) +
               little_endian(bits, 4);
    }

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
        const auto axis = std::string_view("xyz").find(command[0]);
        if (axis == std::string_view::npos) return std::nullopt;
        double& share = piezos_.shares.at(axis);
        // The read-back is a measurement, a little off.
        if (command.substr(1) == "voltage?") return fmt::format("[{:6.1f}]", share * most_volts + 0.12);
        const auto volts = decimal(drivers::word_after(command, "voltage="));
        if (!volts) return std::nullopt;
        if (*volts < 0 || *volts > most_volts) {
            breach("a voltage past the limit");
        } else {
            share = *volts / most_volts;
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
    return std::make_unique<Bpc303>(allow_instrument_keys(options, {"homed"}), std::move(wiring));
}

std::unique_ptr<Emulator> make_mdt693b(const yaml::Node& options, Wiring wiring) {
    return std::make_unique<Mdt693b>(allow_instrument_keys(options, {"firmware"}), std::move(wiring));
}

}  // namespace lightbench::virtual_bench
