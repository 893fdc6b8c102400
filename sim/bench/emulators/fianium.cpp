#include "sim/bench/emulators/emulators.hpp"
#include "sim/bench/emulators/text_emulator.hpp"

namespace lightbench::virtual_bench {
namespace {

constexpr int most_dac = 2000;
constexpr int usb_mode = 1;
constexpr double knob_level = 0.2;

/// Where a reply's text is not known, it is made up, and a driver must not depend on it.
class Fianium final : public TextEmulator {
public:
    Fianium(const yaml::Node& options, Wiring wiring)
        : TextEmulator(std::move(wiring), 19200),
          serial_(options.get<std::string>("serial", "927")),
          terse_(options.get("terse", false)) {}

    State state() const override { return {{"lit", output() > 0}, {"power", output()}, {"mode", mode_}}; }

    void set(const std::string& key, const std::string& value) override {
        const std::size_t which = choose(key, {"key", "seed", "alarm", "mode"});
        if (which == 3) {
            mode_ = static_cast<int>(choose(value, {"knob", "usb", "voltage"}));
        } else {
            *std::array{&key_, &seed_, &alarm_}.at(which) = choose(value, {"off", "on"}) == 1;
        }
        note_light(output() > 0, key);
    }

    double output() const override {
        if (!key_ || !seed_ || alarm_) return 0;
        return mode_ == usb_mode ? static_cast<double>(dac_) / most_dac : knob_level;
    }

private:
    std::string answer(const std::string& line) override {
        const std::string command = lowered(line);
        const auto value = command.size() > 2 && command[1] == '=' ? whole_number(command.substr(2)) : std::nullopt;
        std::optional<std::pair<std::string, std::string>> reply;
        if (value) reply = write(command[0], *value);
        if (command.size() == 2 && command[1] == '?') reply = read(command[0]);
        note_light(output() > 0, "command");
        if (terse_) return (reply ? command[0] + reply->second : "?") + "\n";
        return (reply ? reply->first : "Command error") + "\n\rCommand>";
    }

    /// The verbose and the terse form.
    std::optional<std::pair<std::string, std::string>> read(char letter) const {
        const std::string version = "Issue 5.17 20th February 2012";
        const std::string preamplifier = key_ && seed_ ? "2207" : "11";
        const std::map<char, std::pair<std::string, std::string>> replies{
            {'a', {alarm_ ? "Back reflection alarm" : "No alarms", alarm_ ? "4" : "0"}},
            {'b', {"Back reflection photodiode = 3", "3"}},
            {'j', {"Serial number " + serial_, serial_}},
            {'m',
             {std::string(std::array{"Pot controlled", "USB", "Voltage controlled"}.at(mode_)) + " open loop mode",
              std::to_string(mode_)}},
            {'o', {"Laser Temperature ready", "1"}},
            {'p', {"Preamplifier photodiode = " + preamplifier, preamplifier}},
            {'q', {fmt::format("Puma drive is {0}, DAC is {0}", dac_), fmt::format("{0},{0}", dac_)}},
            {'s', {fmt::format("Maximum DAC value is {}", most_dac), std::to_string(most_dac)}},
            {'t', {"Temperature is 27.5 deg C", "27.5"}},
            {'v', {version, version}},
            {'w', {"Time elapsed = 158 hours 57 minutes", "158,57"}}};
        return replies.contains(letter) ? std::optional(replies.at(letter)) : std::nullopt;
    }

    std::optional<std::pair<std::string, std::string>> write(char letter, int value) {
        if (letter == 'a' && value == 0) {
            alarm_ = false;
        } else if (letter == 'm' && value <= 2) {
            if (key_) return {{"Mode cannot be changed while laser is enabled", std::to_string(mode_)}};
            mode_ = value;
        } else if (letter == 'q') {
            if (value > most_dac) breach("a DAC level above the laser's largest");
            if (value > 0 && !(key_ && seed_)) breach("the amplifier was pumped with no seed");
            if (mode_ == usb_mode && value <= most_dac) dac_ = value;
        } else {
            return std::nullopt;
        }
        return read(letter);
    }

    std::string serial_;
    bool terse_;
    bool key_ = true;
    bool seed_ = true;
    bool alarm_ = false;
    int mode_ = usb_mode;
    int dac_ = 0;
};

}  // namespace

std::unique_ptr<Emulator> make_fianium(const yaml::Node& options, Wiring wiring) {
    return std::make_unique<Fianium>(allow_instrument_keys(options, {"terse"}), std::move(wiring));
}

}  // namespace lightbench::virtual_bench
