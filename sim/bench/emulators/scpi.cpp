#include <algorithm>
#include <deque>

#include "sim/bench/emulators/emulators.hpp"
#include "sim/bench/emulators/meter_head.hpp"
#include "sim/bench/emulators/text_emulator.hpp"

namespace lightbench::virtual_bench {
namespace {

/// The common commands, the error queue, and numbers that are set and read.
class Scpi : public TextEmulator {
public:
    void power_cycle() override {
        numbers_ = at_power_up_;
        errors_.clear();
        changed("power");
    }

protected:
    struct Number {
        double value;
        double least;
        double most;
        bool complains = true;  ///< About a value out of range, which it ignores either way.
    };

    Scpi(Wiring wiring, std::string identity, std::map<std::string, Number> numbers)
        : TextEmulator(std::move(wiring), 0),
          identity_(std::move(identity)),
          at_power_up_(numbers),
          numbers_(std::move(numbers)) {}

    /// No value if the instrument has no such command either.
    virtual std::optional<std::string> own(const std::string& header, const std::string& argument) = 0;
    virtual void changed(std::string_view /*why*/) {}
    void set_at_panel(const std::string& pattern, double value) {
        Number& number = numbers_.at(pattern);
        number.value = std::clamp(value, number.least, number.most);
        changed("front panel");
    }
    double number(const std::string& pattern) const { return numbers_.at(pattern).value; }

    /// In `pattern`, capitals are the short form of a keyword.
    static bool matches(std::string_view header, std::string_view pattern) {
        if (header.ends_with('?') != pattern.ends_with('?')) return false;
        const auto keywords = [](std::string_view text) {
            return drivers::fields(text.substr(0, text.find('?')), ':');
        };
        return std::ranges::equal(
            keywords(header), keywords(pattern), [](const std::string& given, std::string keyword) {
                if (given == lowered(keyword)) return true;
                std::erase_if(keyword, [](unsigned char letter) { return std::islower(letter) != 0; });
                return given == lowered(keyword);
            });
    }

private:
    std::string answer(const std::string& line) override {
        std::string replies;
        for (const std::string& command : drivers::fields(lowered(line), ';')) {
            const auto space = std::min(command.find(' '), command.size());
            const std::string header = command.substr(0, space).erase(0, command.starts_with(':') ? 1 : 0);
            const auto reply = execute(header, std::string(trimmed(command.substr(space))));
            if (!reply) complain(R"(-113,"Undefined header")");
            if (reply && !reply->empty()) replies += (replies.empty() ? "" : ";") + *reply;
        }
        return replies.empty() ? "" : replies + "\n";
    }

    void complain(const std::string& error) {
        if (errors_.size() < 16) errors_.push_back(error);
    }

    std::optional<std::string> execute(const std::string& header, const std::string& argument) {
        if (header == "*idn?") return identity_;
        if (header == "*opc?") return "1";
        if (header == "*cls") {
            errors_.clear();
            return "";
        }
        if (matches(header, "SYSTem:ERRor?")) {
            complain(R"(+0,"No error")");
            std::string first = errors_.front();
            errors_.pop_front();
            std::erase(errors_, R"(+0,"No error")");
            return first;
        }
        for (auto& [pattern, number] : numbers_) {
            if (matches(header, pattern + "?"))
                return fmt::format("{:E}", argument == "min"   ? number.least
                                           : argument == "max" ? number.most
                                                               : number.value);
            if (!matches(header, pattern)) continue;
            const auto word = parse_switch(argument);
            const auto value = word ? std::optional<double>(*word) : decimal(argument);
            if (value >= number.least && value <= number.most) {
                number.value = *value;
                changed("command");
            } else if (number.complains) {
                complain(R"(-222,"Data out of range")");
            }
            return "";
        }
        return own(header, argument);
    }

    std::string identity_;
    std::map<std::string, Number> at_power_up_;
    std::map<std::string, Number> numbers_;
    std::deque<std::string> errors_;
};

bool is_pm100d2(const yaml::Node& options) {
    return options.find("model") && options["model"].choice({"PM100D", "PM100D2"}) == 1;
}

/// A PM100D or PM100D2 with a silicon head. A reading shows the light at the middle of its samples.
class Pm100 final : public Scpi, public WithMeterHead {
public:
    Pm100(const yaml::Node& options, Wiring wiring)
        : Scpi(
              std::move(wiring),
              fmt::format("Thorlabs,PM100D{},{},2.7.0", is_pm100d2(options) ? "2" : "",
                          options.get<std::string>("serial", "P0027168")),
              {{wavelength, {633, 400, 1100, false}}, {samples, {1, 1, 10000}}, {"SENSe:POWer:RANGe:AUTO", {1, 0, 1}}}),
          head_(options),
          delay_(options.get("delay", 0_s)),
          is_d2_(is_pm100d2(options)) {
        if (delay_ < 0_s) options["delay"].fail("the delay is negative", "Give a time of zero or more");
    }

    MeterHead& head() override { return head_; }
    State state() const override { return {{"incident", head_.watts()}, {"wavelength", number(wavelength) / 1e9}}; }
    void set(const std::string& key, const std::string& value) override {
        if (key == "wavelength") return set_at_panel(wavelength, parse<Length>(value) / 1_nm);
        if (key != "head") return head_.set(key, value);
        has_head_ = choose(value, {"off", "on"}) == 1;
    }

private:
    static constexpr const char* wavelength = "SENSe:CORRection:WAVelength";
    static constexpr const char* samples = "SENSe:AVERage:COUNt";
    static constexpr Duration sample_time = 3_ms;

    static bool measures(std::string_view header) {
        if (header.starts_with(':')) header.remove_prefix(1);
        return matches(header, "MEASure:POWer?") || matches(header, "READ?");
    }

    bool works_on(const std::string& line, const std::function<void()>& done) override {
        if (std::ranges::none_of(drivers::fields(lowered(line), ';'), measures)) return false;
        const Duration half = sample_time * number(samples) / 2;
        sampling_ = after(delay_ + half, [this, half, done] {
            sampled_ = head_.watts();
            ending_ = after(half, done);
        });
        return true;
    }

    std::optional<std::string> own(const std::string& header, const std::string&) override {
        if (matches(header, "SYSTem:SENSor:IDN?")) {
            if (!has_head_) return "no sensor,0,0,0,0,0";
            return is_d2_ ? R"("S130C","210921324","21-SEP-2021",1,3,2147484069)"
                          : "S121C,14081201,12-Aug-2014,1,18,289";
        }
        if (matches(header, "SENSe:POWer:UNIT") || matches(header, "CONFigure:POWer") || matches(header, "INITiate"))
            return "";
        if (!measures(header)) return std::nullopt;
        if (is_d2_ && sampled_ > 0.5) return "INFINITY";
        return fmt::format("{:.8E}", sampled_ > 0.5 ? 9.9e37 : sampled_);
    }

    MeterHead head_;
    Duration delay_;  ///< From a request to the first sample.
    bool is_d2_;
    bool has_head_ = true;
    double sampled_ = 0;
    Loop::Handle sampling_;
    Loop::Handle ending_;
};

/// No real product: a laser diode of up to 10 mW, for drivers that a bench file declares.
class Diode final : public Scpi {
public:
    Diode(const yaml::Node& options, Wiring wiring)
        : Scpi(std::move(wiring),
               fmt::format("Lightbench,Emulated diode,{},1.0", options.get<std::string>("serial", "1")),
               {{"OUTPut", {0, 0, 1}}, {"SOURce:POWer", {0, 0, 10}}, {"SOURce:WAVelength", {800, 790, 810, false}}}) {}

    State state() const override {
        return {{"lit", number("OUTPut")}, {"power", number("SOURce:POWer") / 1e3}, {"incident", output() / 100}};
    }
    double output() const override { return number("OUTPut") * number("SOURce:POWer") / 10; }
    std::vector<SpectralLine> lines() const override { return {{number("SOURce:WAVelength") * 1_nm}}; }
    void set(const std::string& key, const std::string& value) override {
        if (choose(key, {"knob", "emission"}) == 0)
            return set_at_panel("SOURce:POWer", parse<Fraction>(value).si() * 10);
        set_at_panel("OUTPut", static_cast<double>(choose(value, {"off", "on"})));
    }

private:
    void changed(std::string_view why) override { note_light(number("OUTPut") != 0, why); }
    std::optional<std::string> own(const std::string& header, const std::string&) override {
        if (!matches(header, "MEASure:POWer?")) return std::nullopt;
        return fmt::format("{:E}", output() / 100);
    }
};

}  // namespace

std::unique_ptr<Emulator> make_pm100(const yaml::Node& options, Wiring wiring) {
    return std::make_unique<Pm100>(allow_instrument_keys(options, {"incident", "polarizer", "spot", "delay", "model"}),
                                   std::move(wiring));
}

std::unique_ptr<Emulator> make_diode(const yaml::Node& options, Wiring wiring) {
    return std::make_unique<Diode>(allow_instrument_keys(options, {}), std::move(wiring));
}

}  // namespace lightbench::virtual_bench
