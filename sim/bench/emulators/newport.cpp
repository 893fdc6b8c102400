#include <cmath>

#include "sim/bench/emulators/emulators.hpp"
#include "sim/bench/emulators/meter_head.hpp"
#include "sim/bench/emulators/text_emulator.hpp"

namespace lightbench::virtual_bench {
namespace {

constexpr int bad_parameter = 1;
constexpr int bad_command = 2;
constexpr int over_range = 8;
constexpr int new_reading = 128;
constexpr double most_watts = 2e-3;
constexpr Duration update_time = 75_ms;

/// With a germanium head. A reading shows the light of when it began.
class Newport1830 final : public TextEmulator, public WithMeterHead {
public:
    Newport1830(const yaml::Node& options, Wiring wiring, bool is_r)
        : TextEmulator(std::move(wiring), 9600),
          serial_(options.get<std::string>("serial", "10423")),
          head_(options),
          is_r_(is_r) {}

    MeterHead& head() override { return head_; }
    State state() const override {
        return {{"incident", head_.watts()},
                {"wavelength", settings_.at('w').value / 1e9},
                {"attenuator", settings_.at('a').value}};
    }
    void set(const std::string& key, const std::string& value) override {
        update();
        head_.set(key, value);
    }

private:
    struct Setting {
        int value;
        int least;
        int most;
    };

    /// Ends the readings that are due.
    void update() {
        const Duration period = std::max(update_time * wiring().time_factor, 1_us);
        const double due = std::floor((now() - reading_began_) / period);
        if (due < 1 || settings_['g'].value == 0) return;
        reading_began_ += due * period;
        shown_ = due > 1 ? head_.watts() : being_read_;
        being_read_ = head_.watts();
        status_ = shown_ > most_watts ? status_ | over_range : (status_ & ~over_range) | new_reading;
    }

    std::string answer(const std::string& line) override {
        update();
        const std::string echo = settings_['e'].value != 0 ? line + "\n" : "";
        const std::string reply = execute(lowered(line));
        return echo + (reply.empty() ? "" : reply + "\n") + (settings_['e'].value != 0 ? ">" : "");
    }

    std::string execute(const std::string& command) {
        if (command == "*idn?" && is_r_) return "NEWPORT 1830-R-GPIB v1.5 10/01/14 " + serial_;
        if (command == "q?") return std::to_string(std::exchange(status_, status_ & ~(bad_parameter | bad_command)));
        if (command == "d?") return reading();
        if (command == "c") {
            status_ &= over_range;
            return "";
        }
        const auto found = settings_.find(command[0]);
        if (found != settings_.end() && command.substr(1) == "?")
            return fmt::format("{:0{}}", found->second.value, command[0] == 'w' ? 4 : 1);
        const auto value = whole_number(command.substr(1));
        const bool on_hold = settings_['g'].value == 0 && command.find_first_of("afruwz") == 0;
        if (found == settings_.end() || !value || command[1] == ' ' || on_hold) {
            status_ |= bad_command;
        } else if (*value < found->second.least || *value > found->second.most) {
            status_ |= bad_parameter;
        } else {
            found->second.value = *value;
        }
        return "";
    }

    std::string reading() {
        status_ &= ~new_reading;
        const double watts = std::min(shown_, most_watts) * (settings_['a'].value != 0 ? 1000 : 1);
        if (is_r_ || watts == 0) return fmt::format("{:.4E}", watts);
        // An 1830-C writes such as +.75E-9.
        const int exponent = static_cast<int>(std::floor(std::log10(std::abs(watts)))) + 1;
        std::string digits = fmt::format("{:+.5f}", watts / std::pow(10, exponent));
        return fmt::format("{}E{}", digits[1] == '0' ? digits.erase(1, 1) : digits, exponent);
    }

    std::string serial_;
    MeterHead head_;
    bool is_r_;
    std::map<char, Setting> settings_{{'a', {0, 0, 1}}, {'b', {0, 0, 1}},        {'e', {0, 0, 1}}, {'f', {2, 1, 3}},
                                      {'g', {1, 0, 1}}, {'k', {1, 0, 2}},        {'l', {0, 0, 1}}, {'r', {0, 0, 8}},
                                      {'u', {1, 1, 4}}, {'w', {800, 780, 1800}}, {'z', {0, 0, 1}}};
    int status_ = 0;
    double shown_ = 0;
    double being_read_ = 0;
    Duration reading_began_ = now();
};

}  // namespace

std::unique_ptr<Emulator> make_1830c(const yaml::Node& options, Wiring wiring) {
    return std::make_unique<Newport1830>(allow_instrument_keys(options, {"incident", "polarizer", "spot"}),
                                         std::move(wiring), false);
}

std::unique_ptr<Emulator> make_1830r(const yaml::Node& options, Wiring wiring) {
    return std::make_unique<Newport1830>(allow_instrument_keys(options, {"incident", "polarizer", "spot"}),
                                         std::move(wiring), true);
}

}  // namespace lightbench::virtual_bench
