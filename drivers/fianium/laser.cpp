#include <cmath>

#include "drivers/fianium/fianium.hpp"
#include "drivers/fianium/fianium_codec.hpp"
#include "drivers/transport/text_link.hpp"

namespace lightbench::drivers::fianium {
namespace {

/// One unit's preamplifier read under 15 with no seed, and 2200 with it.
constexpr int usual_seed_threshold = 100;
/// Power rises in this many steps at most, with the alarms read after each.
constexpr int ramp_steps = 8;

bool anything(std::string_view) { return true; }

Protocol protocol() {
    return {.name = "Fianium",
            .line = {19200},
            .take_message = take_reply,
            .fence = "V?\n",
            .answers_fence = [](std::string_view reply) { return firmware(reply).has_value(); }};
}

/// It has no emission command: "on" drives the amplifier, and "off" sets its DAC to 0.
class Laser final : public LinkedDevice, LightSource {
public:
    Laser(const DeviceEntry& entry, Context& context)
        : LinkedDevice(entry),
          link_(entry, context, protocol(), "\n"),
          one_ramp_(context.executor),
          most_dac_(static_cast<int>(entry.options["most_dac"].integer(1, 65535))) {
        if (const auto given = entry.options.find("seed_threshold"))
            seed_threshold_ = static_cast<int>(given->integer(0, 65535));
    }

    Parts parts() override { return {.source = this}; }

private:
    Task<Identity> identify() override {
        co_await link_.connect();
        Identity identity{"Fianium"};
        identity.firmware = co_await link_.query("V?", firmware);
        identity.serial = co_await link_.query("J?", serial_number);
        co_return identity;
    }

    Task<> prepare() override {
        const std::string limit = co_await say("S?");
        if (const auto own = terse_value(limit, 's'); own > 0) most_dac_ = std::min(most_dac_, *own);
        const bool ours = co_await link_.query("M?", under_usb_control);
        if (ours) co_return;
        // The laser refuses this while its key is on, so no light can follow from it.
        co_await say("M=1");
        co_await say("Q=0");
        co_await require_control(Priority::normal);
    }

    /// For a command whose reply has no known form.
    Task<std::string> say(std::string command, Priority priority = Priority::normal,
                          std::function<void()> still_wanted = {}) const {
        Request manner{.priority = priority, .before_sending = std::move(still_wanted), .more_may_follow = true};
        return link_.query_text(std::move(command), anything, std::move(manner));
    }

    Task<> require_control(Priority priority) const {
        const Request manner{.priority = priority};
        const bool ours = co_await link_.query("M?", under_usb_control, manner);
        if (!ours) {
            throw Error(Cause::instrument, "the laser's knob or voltage input sets its power, not USB",
                        "Turn its key off, connect again, and then turn the key on");
        }
    }

    Task<> require_no_alarm() {
        const Interlock state = co_await interlock();
        if (!state.ok)
            throw Error(Cause::instrument, "the laser reports: " + state.cause, "Cure that, then reset the interlock");
    }

    Task<> set_lit(bool lit) override { return lit ? turn_on(turned_off_.watch()) : turn_off(); }

    Task<> turn_on(std::function<void()> still_wanted) {
        const auto turn = co_await one_ramp_.enter();
        co_await require_control(Priority::normal);
        co_await require_no_alarm();
        // The terse form of this reply is not known, and passes.
        const std::string oscillator = co_await say("O?");
        const bool warm =
            oscillator.find("Temperature ready") != std::string::npos || oscillator.starts_with("Supervisor mode");
        if (!warm && !terse_value(oscillator, 'o')) {
            throw Error(Cause::instrument, "the oscillator is not ready: " + oscillator, "Let the laser warm up");
        }
        const int seed = co_await link_.query("P?", preamplifier);
        if (seed < seed_threshold_) {
            throw Error(Cause::instrument, "there is no seed light: the preamplifier reads " + std::to_string(seed),
                        "Turn on the oscillator and the key; pumping with no seed can damage the amplifier");
        }
        still_wanted();
        driving_ = true;
        co_await ramp(still_wanted);
    }

    Task<> turn_off() {
        turned_off_.issue();
        driving_ = false;
        const Request urgent{.priority = Priority::urgent};
        for (int attempt = 0; attempt < 5; ++attempt) {
            co_await say("Q=0", Priority::urgent);
            const int level = co_await link_.query("Q?", dac, urgent);
            if (level == 0) co_return co_await require_control(Priority::urgent);
        }
        throw Error(Cause::instrument, "the amplifier is still driven", "Turn the laser's key off");
    }

    Task<> ramp(std::function<void()> still_wanted) {
        int level = co_await link_.query("Q?", dac);
        while (level != wanted_dac_) {
            const int next = std::min(wanted_dac_, level + most_dac_ / ramp_steps + 1);
            co_await say("Q=" + std::to_string(next), Priority::normal, still_wanted);
            level = co_await link_.query("Q?", dac);
            still_wanted();
            co_await require_no_alarm();
            if (level != next) {
                throw Error(Cause::instrument, "the laser does not take a DAC level of " + std::to_string(next),
                            "Check its key, and 'most_dac'");
            }
        }
        reached_dac_ = level;
    }

    /// At no power it counts as lit, though it is not driven.
    bool idling() const { return driving_ && (wanted_dac_ == 0 || reached_dac_ == 0); }
    Task<bool> lit() override {
        const bool was_idling = idling();
        const int level = co_await link_.query("Q?", dac);
        const bool ours = co_await link_.query("M?", under_usb_control);
        co_return level > 0 || !ours || (was_idling && driving_) || idling();
    }

    Setting power() override {
        return {"power",
                Dimension::fraction,
                {0, 1},
                [this] { return level(); },
                [this](double to) { return set_level(to); },
                false,
                Tolerance{1.0 / most_dac_}};
    }
    /// While it is off, the laser holds no level: this gives the one that it will be turned on at.
    Task<double> level() const {
        const int level = co_await link_.query("Q?", dac);
        co_return static_cast<double>(driving_ || level > 0 ? level : wanted_dac_) / most_dac_;
    }
    Task<> set_level(double level) {
        require_within("the power", level, {0, 1}, Dimension::fraction);
        const auto still_wanted = turned_off_.watch();
        const auto turn = co_await one_ramp_.enter();
        wanted_dac_ = static_cast<int>(std::floor(level * most_dac_ + 1e-6));
        if (driving_) co_await ramp(still_wanted);
    }

    Task<Interlock> interlock() override {
        const Request manner{.more_may_follow = true};
        const std::string cause = co_await link_.query("A?", alarms, manner);
        const Interlock state{cause.empty(), cause};
        co_return state;
    }
    Task<> reset_interlock() override {
        // With the alarm gone, a DAC level left from before would light it.
        co_await turn_off();
        co_await say("A=0");
        co_await require_no_alarm();
    }
    bool goes_dark_on_command() const override { return false; }

    TextLink link_;
    Turnstile one_ramp_;
    Countermand turned_off_;
    int most_dac_;
    int seed_threshold_ = usual_seed_threshold;
    int wanted_dac_ = 0;
    int reached_dac_ = 0;
    bool driving_ = false;
};

}  // namespace

std::unique_ptr<Device> make_laser(const DeviceEntry& entry, Context& context) {
    allow_port_keys(entry, {"most_dac", "seed_threshold"});
    return std::make_unique<Laser>(entry, context);
}

}  // namespace lightbench::drivers::fianium
