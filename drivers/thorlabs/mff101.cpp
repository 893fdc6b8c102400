#include "drivers/thorlabs/apt_controller.hpp"
#include "drivers/thorlabs/thorlabs.hpp"

namespace lightbench::drivers::thorlabs {
namespace {

/// Its transit time can be set to 2.8 s at most.
constexpr Duration longest_flip = 4_s;
constexpr Duration time_between_commands = 500_ms;

/// A flip mount. Each of its two positions has a limit switch, whose status bit has the position's number.
class Mff101 final : public AptController {
public:
    Mff101(const DeviceEntry& entry, Context& context)
        : AptController(entry, context, {"MFF101", 37, false, std::nullopt}) {}

    Parts parts() override {
        return {.settings = {{.name = "position",
                              .range = {1, 2},
                              .read = [this] { return position(); },
                              .write = [this](double to) { return flip(to); },
                              .tolerance = Tolerance()}}};
    }

private:
    Task<> prepare() override {
        const AptChannel channel = (co_await open_channels()).at(0);
        if (!channel_) channel_ = channel;
    }

    Task<std::uint32_t> switches() const { co_return co_await channel_->status_bits() & apt::status::hard_limits; }

    Task<double> position() const {
        const std::uint32_t pressed = co_await switches();
        if (pressed != 1 && pressed != 2)
            throw NoReading("the mount is between its positions", "Check that it is free to move");
        co_return pressed;
    }

    Task<> flip(double to) const {
        if (to != 1 && to != 2)
            throw Error(Cause::out_of_range, "the position cannot be " + format_si(to, Dimension::number),
                        "Choose 1 or 2");
        const auto wanted = static_cast<std::uint8_t>(to);
        const Duration deadline = monotonic_now() + longest_flip;
        for (Duration due;; co_await sleep_for(10_ms)) {
            const std::uint32_t pressed = co_await switches();
            if (pressed == wanted) co_return;
            if (monotonic_now() > deadline)
                throw Error(Cause::instrument, "the mount does not reach its position",
                            "Check that it is free to move");
            // The command names a position, so it can be repeated if it was lost.
            if (monotonic_now() < due) continue;
            co_await channel_->send(apt::Id::jog, "", wanted);
            due = monotonic_now() + time_between_commands;
        }
    }

    std::optional<AptChannel> channel_;
};

}  // namespace

std::unique_ptr<Device> make_mff101(const DeviceEntry& entry, Context& context) {
    allow_port_keys(entry, {});
    return std::make_unique<Mff101>(entry, context);
}

}  // namespace lightbench::drivers::thorlabs
