// The APT units that have two states.
#include "sim/bench/emulators/apt_unit.hpp"
#include "sim/bench/emulators/emulators.hpp"

namespace lightbench::virtual_bench {
namespace {

using apt::Id;
using drivers::little_endian;

class Mff101 final : public AptUnit {
public:
    Mff101(const yaml::Node& options, Wiring wiring) : AptUnit(options, std::move(wiring), "MFF101", 37000101, 1) {}

    State state() const override { return {{"position", position_}}; }
    void set(const std::string& key, const std::string& value) override {
        if (key != "jammed") return AptUnit::set(key, value);
        jammed_ = choose(value, {"off", "on"}) == 1;
    }

private:
    static constexpr Duration transit_time = 500_ms;

    void handle(int channel, const apt::Message& message) override {
        // The top bits are those of a real unit's reply.
        if (message.id == Id::request_status_bits)
            reply(channel, apt::next(message.id), little_endian(0x90000000 | (position_ != 0 ? position_ : 0x10), 4));
        if (message.id != Id::jog) return;
        if (message.second != 1 && message.second != 2) return breach("a jog in no direction");
        if (message.second == target_ && (position_ != 0 || flipping_)) return;
        target_ = message.second;
        position_ = 0;
        flipping_ = after(transit_time, [this] {
            if (!jammed_) position_ = target_;
            flipping_ = nullptr;
        });
    }
    void report_status(int) override {}

    int position_ = 1;  ///< 0 between the two.
    int target_ = 1;
    bool jammed_ = false;
    Loop::Handle flipping_;
};

/// Only in manual mode does its shutter open.
class Ksc101 final : public AptUnit {
public:
    Ksc101(const yaml::Node& options, Wiring wiring) : AptUnit(options, std::move(wiring), "KSC101", 68000101, 1) {
        parameter(0, Id::set_solenoid_mode) = manual;
        parameter(0, Id::set_solenoid) = off;
    }

    State state() const override { return {{"lit", open_}, {"mode", parameter(0, Id::set_solenoid_mode)[0]}}; }
    double output() const override { return open_ ? 1 : 0; }

    void set(const std::string& key, const std::string& value) override {
        if (key == "key") {
            unlocked_ = choose(value, {"off", "on"}) == 1;
        } else if (key == "stuck") {
            stuck_ = choose(value, {"off", "on"}) == 1;
        } else if (key == "mode") {
            parameter(0, Id::set_solenoid_mode)[0] =
                static_cast<char>(1 + choose(value, {"manual", "single", "auto", "triggered"}));
        } else {
            AptUnit::set(key, value);
        }
        follow();
    }
    void power_cycle() override {
        parameter(0, Id::set_solenoid) = off;
        follow();
    }

private:
    static constexpr const char* manual = "\1";
    static constexpr const char* off = "\2";
    static constexpr Duration blade_time = 10_ms;

    void changed(int, Id) override { follow(); }
    void follow() {
        const bool wanted =
            unlocked_ && parameter(0, Id::set_solenoid) != off && parameter(0, Id::set_solenoid_mode) == manual;
        if (wanted == std::exchange(is_driven_, wanted) && blade_) return;
        blade_ = after(blade_time, [this] {
            if (!stuck_) open_ = is_driven_;
            note_light(open_, unlocked_ ? "command" : "key");
            blade_ = nullptr;
        });
    }

    void handle(int channel, const apt::Message& message) override {
        if (message.id == Id::request_status_bits)
            reply(channel, apt::next(message.id), little_endian((open_ ? 1 : 0) | (unlocked_ ? 1 << 13 : 0), 4));
    }
    void report_status(int) override {}

    bool is_driven_ = false;
    bool open_ = false;
    bool unlocked_ = true;
    bool stuck_ = false;
    Loop::Handle blade_;
};

}  // namespace

std::unique_ptr<Emulator> make_mff101(const yaml::Node& options, Wiring wiring) {
    return std::make_unique<Mff101>(allow_instrument_keys(options, {}), std::move(wiring));
}

std::unique_ptr<Emulator> make_ksc101(const yaml::Node& options, Wiring wiring) {
    return std::make_unique<Ksc101>(allow_instrument_keys(options, {}), std::move(wiring));
}

}  // namespace lightbench::virtual_bench
