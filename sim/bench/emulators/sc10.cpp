#include "sim/bench/emulators/emulators.hpp"
#include "sim/bench/emulators/text_emulator.hpp"

namespace lightbench::virtual_bench {
namespace {

constexpr int manual_mode = 1;
constexpr Duration blade_time = 10_ms;

/// Only in manual mode does its shutter open.
class Sc10 final : public TextEmulator {
public:
    explicit Sc10(Wiring wiring) : TextEmulator(std::move(wiring), 9600) {}

    State state() const override { return {{"lit", open_}, {"enabled", enabled_}, {"toggles", toggles_}}; }
    double output() const override { return open_ ? 1 : 0; }

    void set(const std::string& key, const std::string& value) override {
        const std::size_t which = choose(key, {"interlock", "stuck", "mode", "enable"});
        if (which == 0) tripped_ = choose(value, {"closed", "open"}) == 1;
        if (which == 1) stuck_ = choose(value, {"off", "on"}) == 1;
        if (which == 2)
            settings_["mode"] = 1 + static_cast<int>(choose(value, {"manual", "auto", "single", "repeat", "external"}));
        if (which == 3) enabled_ = choose(value, {"off", "on"}) == 1;
        follow();
    }

    void power_cycle() override {
        enabled_ = false;
        follow();
    }

private:
    std::string answer(const std::string& line) override { return line + "\r" + execute(lowered(line)) + "> "; }

    std::string execute(const std::string& command) {
        if (command == "id?" || command == "*idn?") return "THORLABS SC10 VERSION 1.07\r";
        if (command == "ens") {
            enabled_ = !enabled_;
            ++toggles_;
            follow();
            return "";
        }
        const std::string name = command.substr(0, command.find_first_of("?="));
        std::map<std::string, int> readable{{"ens", enabled_}, {"closed", !open_}, {"interlock", tripped_}};
        readable.insert(settings_.begin(), settings_.end());
        if (command == name + "?" && readable.contains(name)) return fmt::format("{}\r", readable[name]);
        const auto value = whole_number(drivers::word_after(command, "="));
        if (!value || !settings_.contains(name)) return "Command error CMD_NOT_DEFINED\r";
        settings_[name] = *value;
        follow();
        return "";
    }

    void follow() {
        enabled_ = enabled_ && !tripped_;
        blade_ = after(blade_time, [this] {
            if (!stuck_) open_ = enabled_ && settings_["mode"] == manual_mode;
            note_light(open_, tripped_ ? "interlock" : "command");
        });
    }

    std::map<std::string, int> settings_{{"mode", manual_mode}, {"open", 100}, {"shut", 100}, {"rep", 1},
                                         {"trig", 0},           {"xto", 0},    {"baud", 0}};
    bool enabled_ = false;
    bool open_ = false;
    bool tripped_ = false;
    bool stuck_ = false;
    int toggles_ = 0;
    Loop::Handle blade_;
};

}  // namespace

std::unique_ptr<Emulator> make_sc10(const yaml::Node& options, Wiring wiring) {
    allow_instrument_keys(options, {});
    return std::make_unique<Sc10>(std::move(wiring));
}

}  // namespace lightbench::virtual_bench
