#include <deque>

#include "sim/bench/emulators/emulators.hpp"
#include "sim/bench/emulators/text_emulator.hpp"

namespace lightbench::virtual_bench {
namespace {

constexpr char escape = 0x1B;

/// What an adapter does with lines sent during a read is not documented. Here they wait for its end.
class Prologix final : public Emulator {
public:
    using Emulator::Emulator;

    int baud() const override { return 0; }
    State state() const override { return {{"eeprom_writes", eeprom_writes_}}; }

    void attach(int address, Emulator& instrument) override {
        if (!bus_.try_emplace(address, &instrument).second) {
            throw Error(Cause::bad_input, "another instrument has this GPIB address", "Choose a free one");
        }
    }
    void hold_reply(int address, const std::string& reply) override {
        if (!reply.empty()) replies_[address].push_back(reply);
        if (!reading_ || address != settings_["addr"] || !talk()) return;
        reading_ = nullptr;
        work();
    }

    void receive(std::string_view bytes) override {
        for (const char byte : bytes) {
            const bool ends = !escaped_ && (byte == '\r' || byte == '\n');
            escaped_ = !escaped_ && byte == escape;
            if (!ends) line_ += byte;
            if (ends && !line_.empty()) lines_.push_back(std::exchange(line_, {}));
        }
        work();
    }

private:
    void work() {
        while (!reading_ && !lines_.empty()) {
            const std::string line = std::move(lines_.front());
            lines_.pop_front();
            line.starts_with("++") ? execute(drivers::fields(line.substr(2), ' ')) : pass_on(line);
        }
    }

    void pass_on(const std::string& line) {
        std::string data;
        for (std::size_t index = 0; index < line.size(); ++index) {
            if (line[index] == '+') continue;
            if (line[index] == escape) ++index;
            data += line[index];
        }
        // EOI ends a message as well as a line feed does.
        if (settings_["eos"] != 3 || settings_["eoi"] != 0) data += '\n';
        if (bus_.contains(settings_["addr"])) bus_[settings_["addr"]]->receive(data);
        if (settings_["auto"] != 0) read();
    }

    void execute(const std::vector<std::string>& words) {
        const std::string& name = words[0];
        if (name == "ver") return send("Prologix GPIB-USB Controller version 6.107\r\n");
        if (name == "read") return read();
        if (name == "clr") return replies_[settings_["addr"]].clear();
        if (name == "loc" || name == "llo" || name == "ifc") return;
        if (!settings_.contains(name)) return send("Unrecognized command\r\n");
        if (words.size() == 1) return send(fmt::format("{}\r\n", settings_[name]));
        const int value = whole_number(words[1]).value_or(settings_[name]);
        if (std::exchange(settings_[name], value) != value && settings_["savecfg"] != 0) ++eeprom_writes_;
    }

    void read() {
        if (talk()) return;
        reading_ = wiring().loop.after(settings_["read_tmo_ms"] * 1_ms, [this] {
            reading_ = nullptr;
            work();
        });
    }

    /// A reply that nobody read stays first in line.
    bool talk() {
        auto& waiting = replies_[settings_["addr"]];
        if (waiting.empty()) return false;
        send(waiting.front() +
             (settings_["eot_enable"] != 0 ? std::string(1, static_cast<char>(settings_["eot_char"])) : ""));
        waiting.pop_front();
        return true;
    }

    /// As another program might have left them.
    std::map<std::string, int> settings_{{"addr", 1}, {"auto", 1},       {"eoi", 1},
                                         {"eos", 0},  {"eot_enable", 0}, {"eot_char", 0},
                                         {"mode", 1}, {"savecfg", 1},    {"read_tmo_ms", 500}};
    std::map<int, Emulator*> bus_;
    std::map<int, std::deque<std::string>> replies_;
    std::deque<std::string> lines_;
    std::string line_;
    bool escaped_ = false;
    int eeprom_writes_ = 0;
    Loop::Handle reading_;
};

}  // namespace

std::unique_ptr<Emulator> make_prologix(const yaml::Node& options, Wiring wiring) {
    allow_instrument_keys(options, {});
    return std::make_unique<Prologix>(std::move(wiring));
}

}  // namespace lightbench::virtual_bench
