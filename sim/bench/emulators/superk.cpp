#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "drivers/nkt/interbus_codec.hpp"
#include "sim/bench/emulators/emulators.hpp"

namespace lightbench::virtual_bench {
namespace {

namespace interbus = drivers::interbus;
using drivers::little_endian;
using drivers::read_little_endian;
using interbus::Type;

constexpr int rf_driver = 0x10;
constexpr int select = 0x11;
constexpr int varia = 0x12;
constexpr int second_rf_driver = 0x16;

constexpr std::uint32_t interlock_ok = 2;
constexpr std::uint32_t interlock_awaits_reset = 1;
constexpr std::uint32_t emission_starting = 1;
constexpr Duration warm_up = 200_ms;
constexpr std::array<std::array<std::uint32_t, 2>, 2> bands{{{430000, 680000}, {640000, 1100000}}};

struct Register {
    std::uint32_t value = 0;
    int width = 1;
    std::optional<std::uint32_t> highest;  ///< No value if it can only be read.
};

/// From the manual's chapter on each laser.
struct Model {
    int address;
    Register type;
    std::uint32_t emission_on;
    std::uint32_t door_open;  ///< In the interlock's register.
    int watchdog;
    int level;
    std::uint32_t full_level;
    int status_width;
};

Model model_of(const yaml::Node& options) {
    constexpr std::array<Model, 4> models{{{0x0F, {0x60, 1}, 3, 0x0200, 0x36, 0x37, 1000, 2},
                                           {0x0F, {0x88, 2}, 3, 0x0200, 0x36, 0x37, 1000, 2},
                                           {0x0F, {0x8F, 2}, 2, 0x4000, 0x36, 0x27, 1000, 4},
                                           {0x01, {0x74, 1}, 1, 0x0200, 0x35, 0x3E, 100, 2}}};
    if (const auto model = options.find("model"))
        return models.at(model->choice({"extreme", "fianium", "evo", "compact"}));
    return options["emulate"].text() == "nkt-compact" ? models.back() : models.front();
}

class SuperK final : public Emulator {
public:
    SuperK(const yaml::Node& options, Wiring wiring)
        : Emulator(std::move(wiring)),
          serial_(options.get<std::string>("serial", "K0012345")),
          model_(model_of(options)),
          laser_(model_.address) {
        registers_[laser_] = {{0x30, {0, 1, model_.emission_on}},
                              {0x31, {is_extreme() ? 1U : 0U, model_.level == 0x37 ? 2 : 1, 4}},
                              {0x32, {interlock_ok, 2, 0xFFFF}},
                              {model_.watchdog, {0, 1, 255}},
                              {model_.level, {0, model_.full_level > 255 ? 2 : 1, model_.full_level}},
                              {0x61, model_.type},
                              {0x66, {0, model_.status_width}}};
        if (model_.level == 0x37)
            registers_[laser_].insert({{0x11, {243, 2}}, {0x34, {1, 2, 0xFFFF}}, {0x39, {0, 2, 1023}}});
        if (is_extreme()) registers_[laser_].insert({{0x38, {0, 2, 1000}}, {0x6B, {0, 1}}});
        if (options.get("varia", options["emulate"].text() == "nkt-varia"))
            registers_[varia] = {{0x13, {0, 2}},
                                 {0x32, {0, 2, 1000}},
                                 {0x33, {5550, 2, 8500}},
                                 {0x34, {5450, 2, 8500}},
                                 {0x61, {0x68, 1}}};
        registers_[rf_driver] = {{0x30, {0, 1, 1}}, {0x31, {0, 2, 7}}, {0x34, {0, 4}},
                                 {0x35, {0, 4}},    {0x38, {251, 2}},  {0x3B, {0, 1, 3}},
                                 {0x3C, {1, 1, 1}}, {0x75, {0, 1}},    {0x61, {0x66, 1}}};
        for (int channel = 0; channel < 8; ++channel) {
            registers_[rf_driver][0x90 + channel] = {500000, 16, 0xFFFFFFFF};
            registers_[rf_driver][0xB0 + channel] = {0, 2, 1000};
        }
        registers_[select] = {{0x10, {0, 2}},           {0x11, {0, 2}},           {0x32, {0, 1, 7}},
                              {0x33, {0, 1, 7}},        {0x34, {0, 1, 1}},        {0x35, {0, 1, 1}},
                              {0x61, {0x67, 1}},        {0x90, {bands[0][0], 4}}, {0x91, {bands[0][1], 4}},
                              {0xA0, {bands[1][0], 4}}, {0xA1, {bands[1][1], 4}}};
        if (options.find("rf_drivers") && options["rf_drivers"].integer(1, 2) == 2)
            registers_[second_rf_driver] = registers_[rf_driver];
        for (auto& [address, module] : registers_) module.insert({{0x66, {0, 2}}, {0x67, {0, 1}}});
        update();
        at_power_up_ = registers_;
    }

    int baud() const override { return 115200; }

    void receive(std::string_view bytes) override {
        received_ += bytes;
        while (const auto frame = interbus::take_frame(received_)) {
            if (const auto telegram = interbus::decode(*frame)) {
                answer(*telegram);
            } else if (frame->size() > 4 && registers_.contains((*frame)[1])) {
                const auto byte = [&](int index) { return static_cast<std::uint8_t>((*frame)[index]); };
                send(interbus::encode({byte(2), byte(1), Type::crc_error}));
            }
        }
    }

    State state() const override {
        State state{{"lit", value(laser_, 0x30) == model_.emission_on},
                    {"power", level()},
                    {"watchdog", value(laser_, model_.watchdog)},
                    {"interlock_ok", value(laser_, 0x32) == interlock_ok},
                    {"rf", value(rf_driver, 0x30)},
                    {"crystal", value(rf_driver, 0x75)}};
        if (registers_.contains(second_rf_driver)) state["second_rf"] = value(second_rf_driver, 0x30);
        for (int channel = 0; channel < 8; ++channel) {
            state[fmt::format("wavelength{}", channel)] = value(rf_driver, 0x90 + channel) / 1e12;
            state[fmt::format("amplitude{}", channel)] = value(rf_driver, 0xB0 + channel) / 1e3;
        }
        if (registers_.contains(varia)) {
            state["wavelength0"] = varia_line_ ? varia_line_->wavelength.si() : 0;
            state["amplitude0"] = varia_line_ ? varia_line_->amplitude.si() : 0;
            state["bandwidth"] = (static_cast<double>(value(varia, 0x33)) - value(varia, 0x34)) / 1e10;
        }
        return state;
    }

    void set(const std::string& key, const std::string& word) override {
        choose(key, {"interlock", "mode", "knob", "emission", "second_rf", "deaf_rf"});
        if (key == "deaf_rf") deaf_rf_ = choose(word, {"none", "first", "second_once"});
        if (key == "second_rf" && registers_.contains(second_rf_driver))
            registers_[second_rf_driver][0x30].value = choose(word, {"off", "on"});
        if (key == "interlock") move_door(choose(word, {"closed", "open"}) == 1);
        if (key == "mode") registers_[laser_][0x31].value = choose(word, {"current", "power"});
        if (key == "knob")
            registers_[laser_][level_register()].value =
                std::lround(std::clamp(parse<Fraction>(word).si(), 0.0, 1.0) * model_.full_level);
        if (key == "emission" && choose(word, {"off", "on"}) == 0) go_dark("front panel");
        if (key == "emission" && word == "on" && value(laser_, 0x32) == interlock_ok) light_up("front panel");
        update();
    }

    void power_cycle() override {
        const bool door_is_open = value(laser_, 0x32) == model_.door_open;
        registers_ = at_power_up_;
        received_.clear();
        watchdog_ = sliding_ = nullptr;
        varia_line_.reset();
        go_dark("power");
        move_door(door_is_open);
        update();
    }

    double output() const override { return value(laser_, 0x30) == model_.emission_on ? level() : 0; }

    std::vector<SpectralLine> lines() const override {
        std::vector<SpectralLine> lines;
        if (varia_line_) lines.push_back(*varia_line_);
        for (const int module : rf_drivers()) {
            for (int channel = 0; channel < 8 && value(module, 0x30) != 0; ++channel) {
                const auto picometres = value(module, 0x90 + channel);
                const auto steps = value(module, 0xB0 + channel);
                if (steps > 0 && in_band(module, picometres)) lines.push_back({picometres * 1_pm, steps * 0.1_percent});
            }
        }
        return lines;
    }

private:
    std::uint32_t value(int module, int reg) const { return registers_.at(module).at(reg).value; }
    bool is_extreme() const { return model_.type.value == 0x60; }
    int level_register() const { return is_extreme() && value(laser_, 0x31) % 2 == 0 ? 0x38 : model_.level; }
    double level() const { return value(laser_, level_register()) / static_cast<double>(model_.full_level); }
    /// Each is cabled to one of the SELECT's two inputs.
    std::vector<int> rf_drivers() const {
        return registers_.contains(second_rf_driver) ? std::vector{rf_driver, second_rf_driver}
                                                     : std::vector{rf_driver};
    }
    bool any_rf_is_on() const {
        return std::ranges::any_of(rf_drivers(), [&](int module) { return value(module, 0x30) != 0; });
    }
    bool in_band(int module, std::uint32_t picometres) const {
        return picometres >= value(module, 0x34) && picometres <= value(module, 0x35);
    }

    void answer(const interbus::Telegram& request) {
        if (!registers_.contains(request.destination)) return;
        if (deaf_rf_ == 1 && request.destination == rf_driver) return;
        if (deaf_rf_ == 2 && request.destination == second_rf_driver) {
            deaf_rf_ = 0;
            return;
        }
        interbus::Telegram reply{request.source, request.destination, Type::nack, request.address};
        if (request.type == Type::read) {
            if (const auto data = read(request.destination, request.address)) {
                reply.type = Type::datagram;
                reply.data = *data;
            }
        } else if (request.type == Type::write && !request.data.empty()) {
            if (write(request.destination, request.address, request.data)) reply.type = Type::ack;
            update();
        }
        // Whether traffic to an accessory feeds the watchdog is not documented, so here it does not.
        if (request.destination == laser_) feed_watchdog();
        send(interbus::encode(reply));
    }

    std::optional<std::string> read(int module, int reg) const {
        if (reg == 0x64) return little_endian(0x0104, 2) + "1.04" + '\0';
        if (reg == 0x65) return module == laser_ ? serial_ : fmt::format("A{:02X}01234", module);
        const auto found = registers_.at(module).find(reg);
        if (found == registers_.at(module).end()) return std::nullopt;
        std::string data = little_endian(found->second.value, 4);
        const bool short_ratio = module == laser_ && reg == 0x34 && found->second.value < 256;
        data.resize(short_ratio ? 1 : found->second.width);
        return data;
    }

    bool write(int module, int reg, const std::string& data) {
        const auto found = registers_[module].find(reg);
        if (found == registers_[module].end()) return false;
        Register& target = found->second;
        const auto wanted = read_little_endian<std::uint32_t>(data.substr(0, target.width));
        if (!target.highest || wanted > *target.highest) return false;
        if (module == laser_ && reg == 0x30) return switch_emission(wanted);
        if (module == laser_ && reg == 0x32) {
            if (target.value != model_.door_open) target.value = wanted > 0 ? interlock_ok : interlock_awaits_reset;
            if (wanted == 0) go_dark("interlock");
            return true;
        }
        if (value(module, 0x61) == 0x66 && reg >= 0x90 && reg < 0x98 && !in_band(module, wanted)) {
            breach("a wavelength outside the crystal's band");
            return false;
        }
        if (module == select && reg == 0x34 && wanted != target.value && any_rf_is_on()) {
            breach("the crystal was switched with RF on");
        }
        if (module == varia && wanted != target.value) slide();
        target.value = wanted;
        return true;
    }

    /// It passes what lies below the short-wave-pass filter's edge, and above the long-wave-pass filter's.
    void slide() {
        registers_[varia][0x66].value = 0x7000;
        sliding_ = after(300_ms, [this] {
            registers_[varia][0x66].value = 0;
            varia_line_.reset();
            if (value(varia, 0x32) > 0 && value(varia, 0x33) > value(varia, 0x34))
                varia_line_ = {0.05_nm * (value(varia, 0x33) + value(varia, 0x34)), 0.1_percent * value(varia, 0x32)};
        });
    }

    bool switch_emission(std::uint32_t wanted) {
        if (wanted == 0) go_dark("command");
        if (wanted != model_.emission_on) return wanted == 0;
        if (value(laser_, 0x32) != interlock_ok || value(laser_, 0x30) != 0) return true;
        if (model_.emission_on == emission_starting) {
            light_up("command");
            return true;
        }
        registers_[laser_][0x30].value = emission_starting;
        warming_ = after(warm_up, [this] { light_up("command"); });
        return true;
    }

    void move_door(bool open) {
        std::uint32_t& interlock = registers_[laser_][0x32].value;
        if (open) {
            interlock = model_.door_open;
            go_dark("interlock");
        } else if (interlock == model_.door_open) {
            interlock = interlock_awaits_reset;
        }
    }

    void light_up(std::string_view why) {
        registers_[laser_][0x30].value = model_.emission_on;
        note_light(true, why);
        update();
    }

    void go_dark(std::string_view why) {
        warming_ = nullptr;
        registers_[laser_][0x30].value = 0;
        note_light(false, why);
        update();
    }

    void feed_watchdog() {
        const auto seconds = value(laser_, model_.watchdog);
        watchdog_ = seconds == 0 ? nullptr : wiring().loop.after(seconds * 1_s, [this] { go_dark("watchdog"); });
    }

    /// The registers that follow from others.
    void update() {
        const std::uint32_t interlock = value(laser_, 0x32);
        registers_[laser_][0x66].value = (value(laser_, 0x30) == model_.emission_on ? 1 : 0) |
                                         (interlock != interlock_ok ? 2 : 0) | (interlock == model_.door_open ? 8 : 0);
        for (const int module : rf_drivers()) {
            const std::uint32_t crystal = value(select, 0x34) ^ (module == rf_driver ? 0 : 1);
            registers_[module][0x75].value = 1 + crystal;
            registers_[module][0x34].value = bands.at(crystal)[0];
            registers_[module][0x35].value = bands.at(crystal)[1];
            registers_[module][0x66].value = value(module, 0x30);
        }
        registers_[select][0x66].value = 0x300;
    }

    std::string serial_;
    Model model_;
    int laser_;
    Loop::Handle sliding_;  ///< While the VARIA's filters move.
    std::optional<SpectralLine> varia_line_;
    std::map<int, std::map<int, Register>> registers_;
    std::map<int, std::map<int, Register>> at_power_up_;
    std::string received_;
    std::size_t deaf_rf_ = 0;  ///< The first RF driver hears nothing, or the second misses one request.
    Loop::Handle warming_;
    Loop::Handle watchdog_;
};

}  // namespace

std::unique_ptr<Emulator> make_superk(const yaml::Node& options, Wiring wiring) {
    return std::make_unique<SuperK>(allow_instrument_keys(options, {"model", "rf_drivers", "varia"}),
                                    std::move(wiring));
}

}  // namespace lightbench::virtual_bench
