#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "drivers/nkt/module.hpp"
#include "drivers/nkt/nkt.hpp"

namespace lightbench::drivers::nkt {
namespace {

constexpr std::uint8_t usual_address = 0x0F;
constexpr std::uint8_t compact_address = 0x01;
constexpr int extreme_type = 0x60;

constexpr std::uint8_t emission_register = 0x30;
constexpr std::uint8_t mode_register = 0x31;
constexpr std::uint8_t interlock_register = 0x32;
constexpr std::uint8_t current_register = 0x38;
constexpr std::uint8_t status_register = 0x66;

constexpr std::uint32_t emitting_bit = 1;
constexpr Duration longest_warm_up = 20_s;
constexpr Duration longest_turning_off = 2_s;

/// Where the interlock is open, by the high byte of its register.
using Causes = std::map<std::uint32_t, std::string>;

const std::string key_off = "the key switch is off";
const std::string door_open = "the door loop is open";
const std::string bus_open = "the external bus is not terminated";
const std::string internal_open = "an internal interlock is open";
const std::string no_power = "the interlock has no power";

const Causes extreme_causes{{1, key_off},
                            {2, door_open},
                            {3, bus_open},
                            {4, "the application interlock is open"},
                            {5, internal_open},
                            {6, no_power},
                            {7, "the laser has disabled its interlock"}};
const Causes evo_causes{{0x10, no_power}, {0x20, internal_open}, {0x30, bus_open}, {0x40, door_open}, {0x50, key_off}};
const Causes compact_causes{{1, key_off}, {2, door_open}, {3, bus_open}, {4, no_power}};

/// The same register means different things on different models.
struct Model {
    int type;
    std::string name;
    std::uint8_t address;
    std::uint32_t emission_on;
    std::uint8_t power_register;
    double level_steps;
    std::uint8_t watchdog_register;
    Causes causes;
};

const std::vector<Model> models{{extreme_type, "SuperK EXTREME", usual_address, 3, 0x37, 1000, 0x36, extreme_causes},
                                {0x88, "SuperK FIANIUM", usual_address, 3, 0x37, 1000, 0x36, extreme_causes},
                                {0x7D, "SuperK EVO", usual_address, 2, 0x27, 1000, 0x36, evo_causes},
                                {0x8F, "SuperK EVO", usual_address, 2, 0x27, 1000, 0x36, evo_causes},
                                {0x74, "SuperK COMPACT", compact_address, 1, 0x3E, 100, 0x35, compact_causes}};

Interlock interlock_of(std::uint32_t word, const Causes& causes) {
    if (word == 2) return {};
    if (word == 1) return {false, "it is waiting for a reset"};
    if (word >> 8 == 0xFF) return {false, "the interlock circuit has failed"};
    const auto cause = causes.find(word >> 8);
    return {false, cause != causes.end() ? cause->second : fmt::format("its register reads {:04X}", word)};
}

class SuperK final : public LinkedDevice, LightSource {
public:
    SuperK(const DeviceEntry& entry, Context& context, std::uint8_t address)
        : LinkedDevice(entry), link_(interbus_link(entry, context)), laser_(link_, address) {}

    Parts parts() override { return {.source = this}; }

private:
    Task<Identity> identify() override {
        co_await link_->connect();
        const int type = co_await laser_.type();
        const auto found = std::ranges::find(models, type, &Model::type);
        if (found == models.end() || found->address != laser_.address()) {
            throw Error(Cause::instrument, fmt::format("the laser's module type is {:02X}", type),
                        "Use nkt-superk for a SuperK EXTREME, FIANIUM or EVO, and nkt-compact for a COMPACT");
        }
        model_ = &*found;
        co_return co_await laser_.identity(model_->name);
    }

    Task<> set_lit(bool lit) override { return lit ? turn_on(turned_off_.watch()) : turn_off(); }
    Task<bool> lit() override { return emits(Priority::normal); }

    Task<bool> emits(Priority priority) const {
        const auto emission = co_await laser_.read(emission_register, 1, priority);
        const auto status = co_await laser_.read(status_register, 2, priority);
        co_return emission != 0 || (status & emitting_bit) != 0;
    }

    Task<> require_interlock() {
        const Interlock state = co_await interlock();
        if (!state.ok) {
            throw Error(Cause::instrument, "the interlock prevents emission: " + state.cause,
                        "Close the interlock loop, then reset the interlock");
        }
    }

    Task<> turn_on(std::function<void()> still_wanted) {
        co_await require_interlock();
        co_await laser_.write(emission_register, model_->emission_on, 1, Priority::normal, still_wanted);
        for (const Duration deadline = monotonic_now() + longest_warm_up; monotonic_now() < deadline;) {
            const auto emission = co_await laser_.read(emission_register, 1);
            const auto status = co_await laser_.read(status_register, 2);
            still_wanted();
            if (emission == model_->emission_on && (status & emitting_bit) != 0) co_return;
            co_await require_interlock();
            co_await sleep_for(10_ms);
        }
        throw Error(Cause::instrument, "emission did not start within " + to_string(longest_warm_up),
                    "Look for a fault on the front panel");
    }

    Task<> turn_off() {
        turned_off_.issue();
        for (const Duration deadline = monotonic_now() + longest_turning_off; monotonic_now() < deadline;) {
            co_await laser_.write(emission_register, 0, 1, Priority::urgent);
            const bool still_lit = co_await emits(Priority::urgent);
            if (!still_lit) co_return;
            co_await sleep_for(20_ms);
        }
        throw Error(Cause::instrument, "the laser still reports emission", "Turn its key off");
    }

    Setting power() override {
        return {"power",
                Dimension::fraction,
                {0, 1},
                [this] { return level(); },
                [this](double to) { return set_level(to); },
                false,
                Tolerance{0.5 / model_->level_steps}};
    }

    /// An EXTREME in a constant-current mode ignores its power level. The mode can be changed on the front panel.
    Task<std::uint8_t> level_register() const {
        if (model_->type != extreme_type) co_return model_->power_register;
        const auto mode = co_await laser_.read(mode_register, 2);
        co_return mode == 1 || mode == 3 ? model_->power_register : current_register;
    }
    Task<double> level() const {
        const auto reg = co_await level_register();
        const auto steps = co_await laser_.read(reg, 2);
        co_return steps / model_->level_steps;
    }
    Task<> set_level(double level) const {
        require_within("the power", level, {0, 1}, Dimension::fraction);
        const auto reg = co_await level_register();
        co_await laser_.write(reg, std::lround(level * model_->level_steps), model_->level_steps < 256 ? 1 : 2);
    }

    Task<Interlock> interlock() override {
        co_return interlock_of(co_await laser_.read(interlock_register, 2), model_->causes);
    }
    Task<> reset_interlock() override {
        co_await laser_.write(interlock_register, 1, 2);
        const Duration deadline = monotonic_now() + 1_s;
        while (monotonic_now() < deadline) {
            const auto word = co_await laser_.read(interlock_register, 2);
            if (word != 1) break;
            co_await sleep_for(20_ms);
        }
        co_await require_interlock();
    }

    Task<bool> arm_watchdog(Duration silence) override {
        require_within<Duration>("the watchdog's time", silence, {0_s, 255_s});
        const auto seconds = static_cast<std::uint32_t>(std::ceil(silence / 1_s));
        co_await laser_.write(model_->watchdog_register, seconds, 1);
        const auto held = co_await laser_.read(model_->watchdog_register, 1);
        co_return held == seconds;
    }

    std::shared_ptr<Link> link_;
    Module laser_;
    Countermand turned_off_;
    const Model* model_ = &models.front();  ///< Turning off is the same on all, so it needs no identity.
};

}  // namespace

std::unique_ptr<Device> make_superk(const DeviceEntry& entry, Context& context) {
    allow_port_keys(entry, {});
    return std::make_unique<SuperK>(entry, context, usual_address);
}

std::unique_ptr<Device> make_compact(const DeviceEntry& entry, Context& context) {
    allow_port_keys(entry, {});
    return std::make_unique<SuperK>(entry, context, compact_address);
}

}  // namespace lightbench::drivers::nkt
