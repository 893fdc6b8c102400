#include <algorithm>
#include <cmath>

#include "sim/bench/emulators/emulators.hpp"
#include "sim/bench/emulators/text_emulator.hpp"

namespace lightbench::virtual_bench {
namespace {

constexpr double least_dbm = -20;
constexpr double most_dbm = 7;
constexpr Duration silence_after_on = 3_s;
constexpr Duration tuning_per_nanometre = 20_ms;

/// An AQ4321A or D, as lab programs show it.
class Aq4321 final : public TextEmulator {
public:
    Aq4321(const yaml::Node& options, Wiring wiring)
        : TextEmulator(std::move(wiring), 9600),
          serial_(options.get<std::string>("serial", "10485603")),
          is_a_(options.find("model") && options["model"].choice({"A", "D"}) == 0) {}

    State state() const override {
        return {{"lit", on_}, {"power", 1e-3 * std::pow(10, dbm_ / 10)}, {"wavelength0", actual_ / 1e9}};
    }
    double output() const override { return on_ ? std::pow(10, (dbm_ - most_dbm) / 10) : 0; }
    std::vector<SpectralLine> lines() const override { return {{actual_ * 1_nm}}; }

    void set(const std::string& key, const std::string& value) override {
        (choose(key, {"locked", "misses_off"}) == 0 ? locked_ : misses_off_) = choose(value, {"off", "on"}) == 1;
    }

private:
    std::string answer(const std::string& line) override {
        std::string command = lowered(line);
        std::erase(command, ' ');
        if (!command.ends_with('?')) {
            execute(command);
            return "";
        }
        const std::map<std::string, std::string> replies{
            {"*idn?", fmt::format("ANDO-ELECTRIC/AQ4321{}/{}/HOST0A.02.11.00/SUB0A.01.05.00/LD0A.01.03.00",
                                  is_a_ ? 'A' : 'D', serial_)},
            {"l?", on_ ? "1" : "0"},
            {"lock?", locked_ ? "1" : "0"},
            {"init?", "0"},
            // No program is known to get this signal with the output off.
            {"srq0?", tuning_ || !on_ ? "0" : "1"},
            {"twl?", fmt::format("{:.3f}", wanted_)},
            {"tpdb?", fmt::format("{:.1f}", dbm_)},
            {"pdbmin?", fmt::format("{:.1f}", least_dbm)},
            {"pdbmax?", fmt::format("{:.1f}", most_dbm)}};
        if (!replies.contains(command)) return "";
        std::string reply = replies.at(command) + (delimited_ ? "\r\n" : "");
        if (!silence_) return reply;
        held_back_ = reply;
        return "";
    }

    void execute(const std::string& command) {
        if (command.starts_with("delim")) delimited_ = command.back() == '1';
        if (command == "l0" && !std::exchange(misses_off_, false)) on_ = false;
        if (command == "l1" && !locked_) turn_on();
        note_light(on_, "command");
        if (const auto dbm = decimal(drivers::word_after(command, "tpdb"))) {
            if (std::clamp(*dbm, least_dbm, most_dbm) != *dbm) return breach("a power out of range");
            dbm_ = *dbm;
        }
        if (const auto nanometres = decimal(drivers::word_after(command, "twl"))) {
            if (std::abs(*nanometres - (is_a_ ? 1530 : 1570)) > 50) return breach("a wavelength out of range");
            tune(*nanometres);
        }
    }

    void turn_on() {
        on_ = true;
        silence_ = after(silence_after_on, [this] {
            silence_ = nullptr;
            send(std::exchange(held_back_, {}));
        });
    }

    void tune(double nanometres) {
        wanted_ = nanometres;
        tuning_ = after(std::abs(wanted_ - actual_) * tuning_per_nanometre, [this] {
            actual_ = wanted_;
            tuning_ = nullptr;
        });
    }

    std::string serial_;
    bool is_a_;
    bool on_ = false;
    bool locked_ = false;
    bool misses_off_ = false;
    bool delimited_ = false;
    double dbm_ = least_dbm;
    double wanted_ = 1550;
    double actual_ = 1550;
    std::string held_back_;
    Loop::Handle silence_;
    Loop::Handle tuning_;
};

}  // namespace

std::unique_ptr<Emulator> make_aq4321(const yaml::Node& options, Wiring wiring) {
    return std::make_unique<Aq4321>(allow_instrument_keys(options, {"model"}), std::move(wiring));
}

}  // namespace lightbench::virtual_bench
