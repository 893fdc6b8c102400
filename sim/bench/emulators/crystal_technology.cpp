#include <algorithm>
#include <array>
#include <cmath>

#include "sim/bench/emulators/emulators.hpp"
#include "sim/bench/emulators/text_emulator.hpp"

namespace lightbench::virtual_bench {
namespace {

/// One lab's visible crystal: megahertz against nanometres.
constexpr std::array<double, 5> tuning{353.1, -0.7217, 6.087e-4, -1.848e-7, 0};
constexpr double best_amplitude = 5000;
constexpr int full_scale = 16383;
constexpr double hertz_per_word = 400e6 / 4294967296.0;

double megahertz_at(double nanometres) {
    return tuning[0] + nanometres * (tuning[1] + nanometres * (tuning[2] + nanometres * tuning[3]));
}

/// By Newton's method. No value outside the crystal's band.
std::optional<Length> diffracted(double megahertz) {
    if (megahertz > megahertz_at(390) || megahertz < megahertz_at(710)) return std::nullopt;
    double x = 500;
    for (int step = 0; step < 20; ++step)
        x -= (megahertz_at(x) - megahertz) / (tuning[1] + x * (2 * tuning[2] + 3 * x * tuning[3]));
    return x * 1_nm;
}

/// An eight-channel controller with the analogue modulation card.
class Aotf final : public TextEmulator {
public:
    Aotf(const yaml::Node& options, Wiring wiring)
        : TextEmulator(std::move(wiring), 38400),
          serial_(options.get<std::string>("serial", "142E035103000057")),
          prompts_first_(options.get("prompts_first", false)) {}

    State state() const override {
        State state{{"rf", !lines().empty()}};
        for (std::size_t index = 0; index < channels_.size(); ++index) {
            const Channel& channel = channels_.at(index);
            state[fmt::format("wavelength{}", index)] =
                diffracted(channel.word * hertz_per_word / 1e6).value_or(0_nm).si();
            state[fmt::format("amplitude{}", index)] = channel.amplitude / full_scale;
        }
        return state;
    }

    std::vector<SpectralLine> lines() const override {
        std::vector<SpectralLine> lines;
        for (const Channel& channel : channels_) {
            const auto wavelength = diffracted(channel.word * hertz_per_word / 1e6);
            const double drive = enabled_ ? channel.amplitude / best_amplitude * channel.gain / 255 : 0;
            if (wavelength && drive > 0)
                lines.push_back({*wavelength, 100_percent * std::pow(std::sin(drive * (90_deg).si()), 2)});
        }
        return lines;
    }

private:
    struct Channel {
        double word = 0;
        double amplitude = 0;
        double gain = 127;
    };

    std::string answer(const std::string& line) override {
        std::string output;
        for (const std::string& command : drivers::fields(lowered(line), ';')) {
            words_ = drivers::fields(command, ' ');
            std::erase(words_, "");
            words_.resize(std::max<std::size_t>(words_.size(), 4));
            output += execute().value_or("Invalid command\r\n");
        }
        return line + "\r\n" + (prompts_first_ ? "* " + output : output + "* ");
    }

    /// Keywords may be cut short.
    bool is(std::string_view first, std::string_view second = {}) const {
        const auto fits = [](const std::string& word, std::string_view keyword) {
            return !word.empty() && keyword.starts_with(word);
        };
        return fits(words_[0], first) && (second.empty() || fits(words_[1], second));
    }

    std::optional<std::string> execute() {
        if (is("boardid", "serial")) return "Serial Number: " + serial_ + "\r\n";
        if (is("boardid", "version")) return "Revision Aug 03 2008 19:19:53 Architecture FX0-8\r\n";
        if (is("daughter", "enable") || is("daughter", "disable")) {
            enabled_ = is("daughter", "enable");
            return "";
        }
        if (is("modulation", "dac") || is("daughter", "dac")) return "";
        if (is("modulation", "gain") || is("daughter", "gain")) return access(&Channel::gain, decimal(words_[3]), 255);
        if (is("dds", "amplitude")) return access(&Channel::amplitude, decimal(words_[3]), full_scale);
        if (is("dds", "frequency")) return access(&Channel::word, tuning_word(words_[3]), 2147483647);
        if (is("dds", "reset")) {
            for (Channel& channel : channels_) channel = {.gain = channel.gain};
            return "";
        }
        if (const auto index = whole_number(words_[2]); is("calibration", "tuning") && index && *index < 5) {
            return fmt::format("Tuning Polynomial Coefficient {} is {:e}\r\n", *index, tuning.at(*index));
        }
        if (is("flash") || is("eeprom") || is("i2c") || is("config") || is("calibration", "save") ||
            is("dds", "peak") || is("dds", "amppeak") || is("dds", "sweep")) {
            breach("a command that rewrites the controller, or sweeps to full power");
        }
        return std::nullopt;
    }

    static std::optional<double> tuning_word(const std::string& text) {
        const bool prefixed = text.find_first_of("#!@") == 0;
        const auto value = decimal(text.substr(prefixed ? 1 : 0));
        if (!value || text[0] == '@') return value;
        const double hertz = text[0] == '!' ? *value : 1e6 * (text[0] == '#' ? megahertz_at(*value) : *value);
        // The controller works in single precision.
        return static_cast<float>(hertz / hertz_per_word);
    }

    std::optional<std::string> access(double Channel::* field, std::optional<double> value, double most) {
        const bool is_query = words_[3].empty();
        if (!is_query && (!value || *value < 0 || *value > most)) return std::nullopt;
        if (words_[2] != "*" && whole_number(words_[2]).value_or(8) > 7) return std::nullopt;
        std::string output;
        for (int index = 0; index < 8; ++index) {
            if (words_[2] != "*" && whole_number(words_[2]) != index) continue;
            double& held = channels_.at(index).*field;
            if (!is_query) {
                held = std::round(*value);
            } else if (field == &Channel::word) {
                output += fmt::format("Channel {} profile 0 frequency {:e}Hz (Ftw {:.0f})\r\n", index,
                                      held * hertz_per_word, held);
            } else {
                output += fmt::format("Channel {} @ {:.0f}\r\n", index, held);
            }
        }
        return output;
    }

    std::string serial_;
    bool prompts_first_;  ///< As one lab saw it: the prompt comes between the echo and the value.
    std::array<Channel, 8> channels_;
    bool enabled_ = false;
    std::vector<std::string> words_;
};

}  // namespace

std::unique_ptr<Emulator> make_crystal_technology(const yaml::Node& options, Wiring wiring) {
    return std::make_unique<Aotf>(allow_instrument_keys(options, {"prompts_first"}), std::move(wiring));
}

}  // namespace lightbench::virtual_bench
