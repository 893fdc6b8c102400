#include "drivers/thorlabs/apt_controller.hpp"
#include "drivers/thorlabs/thorlabs.hpp"

namespace lightbench::drivers::thorlabs {
namespace {

using apt::Id;

constexpr std::uint8_t manual_mode = 1;
constexpr std::uint8_t solenoid_on = 1;
constexpr std::uint8_t solenoid_off = 2;
// The manual does not give its status bits. These are the ones that msl-equipment uses.
constexpr std::uint32_t open_bit = 1;
constexpr std::uint32_t unlocked_bit = 1 << 13;
constexpr Duration longest_change = 2_s;

class Ksc101 final : public AptController, LightGate {
public:
    Ksc101(const DeviceEntry& entry, Context& context)
        : AptController(entry, context, {"KSC101", 68, false, std::nullopt}) {}

    Parts parts() override { return {.shutter = this}; }

private:
    /// In any other mode it opens and closes by itself.
    Task<> prepare() override {
        const AptChannel channel = (co_await open_channels()).at(0);
        if (!channel_) channel_ = channel;
        for (int attempt = 0; attempt < 4; ++attempt) {
            if ((co_await channel_->query(apt::next(Id::set_solenoid_mode), 1)).front() == manual_mode) co_return;
            co_await channel_->send(Id::set_solenoid, "", solenoid_off);
            co_await channel_->send(Id::set_solenoid_mode, "", manual_mode);
            co_await sleep_for(attempt * 100_ms);
        }
        throw Error(Cause::instrument, "the controller does not go into manual mode", "Choose that mode in its menu");
    }

    Task<> set_lit(bool lit) override {
        if (!lit) closed_.issue();
        return turn(lit, lit ? closed_.watch() : nullptr);
    }

    Task<> turn(bool open, std::function<void()> still_wanted) const {
        const Priority priority = open ? Priority::normal : Priority::urgent;
        std::uint32_t bits = 0;
        for (const Duration deadline = monotonic_now() + longest_change; monotonic_now() < deadline;) {
            co_await channel_->send(Id::set_solenoid, "", open ? solenoid_on : solenoid_off, priority, still_wanted);
            const bool is_on = co_await is_energised(priority);
            bits = co_await channel_->status_bits(priority);
            if (still_wanted) still_wanted();
            if (is_on == open && ((bits & open_bit) != 0) == open) co_return;
            co_await sleep_for(5_ms);
        }
        if (!open) throw Error(Cause::instrument, "the shutter does not close", "Turn the laser's key off");
        // It must not open later, once the key is turned.
        co_await channel_->send(Id::set_solenoid, "", solenoid_off, Priority::urgent);
        throw Error(Cause::instrument, "the shutter does not open",
                    (bits & unlocked_bit) == 0 ? "Turn its key" : "Check its interlock and its cable");
    }

    Task<bool> is_energised(Priority priority) const {
        co_return (co_await channel_->query(apt::next(Id::set_solenoid), 1, priority)).front() != solenoid_off;
    }
    Task<bool> lit() override {
        co_return co_await is_energised(Priority::normal) || (co_await channel_->status_bits() & open_bit) != 0;
    }

    std::optional<AptChannel> channel_;
    Countermand closed_;
};

}  // namespace

std::unique_ptr<Device> make_ksc101(const DeviceEntry& entry, Context& context) {
    allow_port_keys(entry, {});
    return std::make_unique<Ksc101>(entry, context);
}

}  // namespace lightbench::drivers::thorlabs
