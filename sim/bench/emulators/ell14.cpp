#include <fmt/format.h>

#include <cmath>

#include "drivers/text_codec.hpp"
#include "sim/bench/emulators/emulators.hpp"
#include "sim/bench/emulators/motion.hpp"

namespace lightbench::virtual_bench {
namespace {

constexpr int pulses_per_turn = 143360;
constexpr double pulses_per_second = pulses_per_turn * 430.0 / 360;
constexpr Duration patience_between_bytes = 2_s;
/// A move that is sent sooner after the last one can go to 0 instead. pylablib waits twice as long.
constexpr Duration rest_between_moves = 50_ms;

/// Its commands have no ending: each has a fixed length.
class Ell14 final : public Emulator {
public:
    Ell14(const yaml::Node& options, Wiring wires)
        : Emulator(std::move(wires)),
          serial_(options.find("serial") ? options["serial"].integer(0, 99999999) : 11400509),
          motion_(wiring(), 0, 0) {}

    int baud() const override { return 9600; }
    State state() const override { return {{"angle", positions()[0]}, {"moving", motion_.moving()}}; }
    std::vector<double> positions() const override { return {motion_.load() / pulses_per_turn * (360_deg).si()}; }
    void set(const std::string& key, const std::string& value) override {
        choose(key, {"jammed", "jog", "stalls", "strays"});
        if (key == "jog") motion_.push(parse<Angle>(value) / 360_deg * pulses_per_turn);
        if (key == "jammed") jammed_ = choose(value, {"off", "on"}) == 1;
        if (key == "stalls") stalls_once_ = choose(value, {"off", "once"}) == 1;
        if (key == "strays") strays_once_ = choose(value, {"off", "once"}) == 1;
    }

    void receive(std::string_view bytes) override {
        static const std::map<std::string, std::size_t> data_sizes{{"ho", 1}, {"ma", 8}, {"mr", 8},
                                                                   {"sv", 2}, {"sj", 8}, {"ca", 1}};
        if (now() - std::exchange(last_byte_, now()) > patience_between_bytes) command_.clear();
        for (const char byte : bytes) {
            command_ += byte;
            if (byte == '\r' || !drivers::hexadecimal(command_.substr(0, 1))) command_.clear();
            if (command_.size() < 3) continue;
            const auto data = data_sizes.find(command_.substr(1, 2));
            if (command_.size() < 3 + (data == data_sizes.end() ? 0 : data->second)) continue;
            const std::string whole = std::exchange(command_, {});
            if (whole[0] == '0') execute(whole.substr(1, 2), drivers::hexadecimal(whole.substr(3)));
        }
    }

private:
    void reply(const std::string& text) const { send("0" + text + "\r\n"); }
    void reply_position() const {
        reply(fmt::format("PO{:08X}", static_cast<std::uint32_t>(std::lround(motion_.motor()))));
    }

    void execute(const std::string& name, std::optional<std::uint32_t> data) {
        const auto pulses = static_cast<std::int32_t>(data.value_or(0));
        if (motion_.moving()) return reply("GS09");
        if (name == "in") return reply(fmt::format("IN0E{:08}202015010168{:08X}", serial_, pulses_per_turn));
        if (name == "gs") return reply("GS00");
        if (name == "gp") return reply_position();
        if (name == "gv") return reply(fmt::format("GV{:02X}", drive_));
        if (name == "ho") return move(0);
        if (name == "ma" && data) return move(pulses);
        if (name == "mr" && data) return move(motion_.motor() + pulses);
        if (name != "sv" || !data) return reply("GS03");
        drive_ = pulses;
        reply("GS00");
    }

    void move(double target) {
        if (jammed_ || std::exchange(stalls_once_, false)) return reply("GS02");
        const bool is_early = now() < arrived_ + rest_between_moves * wiring().time_factor;
        if (is_early) breach("a move came too soon after the last");
        if (is_early || std::exchange(strays_once_, false)) target = 0;
        motion_.go({target}, pulses_per_second, 20 * pulses_per_second, [this] {
            arrived_ = now();
            reply_position();
        });
    }

    std::int64_t serial_;
    Motion motion_;
    std::string command_;
    Duration last_byte_;
    int drive_ = 100;
    bool jammed_ = false;
    bool stalls_once_ = false;
    bool strays_once_ = false;
    Duration arrived_;
};

}  // namespace

std::unique_ptr<Emulator> make_ell14(const yaml::Node& options, Wiring wiring) {
    return std::make_unique<Ell14>(allow_instrument_keys(options, {}), std::move(wiring));
}

}  // namespace lightbench::virtual_bench
