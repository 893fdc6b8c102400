#include <fmt/format.h>

#include "drivers/thorlabs/text_codecs.hpp"
#include "drivers/thorlabs/thorlabs.hpp"
#include "drivers/transport/text_link.hpp"

namespace lightbench::drivers::thorlabs {
namespace {

/// The read-back is a measurement, which users have seen a few volts off.
constexpr Voltage widest_miss = 3_V;

bool is_identity(std::string_view reply) { return reply.find("Serial#:") != std::string_view::npos; }

Protocol protocol() {
    return {.name = "MDT693",
            .line = {115200},
            .take_message = mdt693::take_reply,
            .fence = "id?\r",
            .answers_fence = is_identity};
}

class Output final : public Axis<Voltage> {
public:
    Output(const TextLink& console, char name, const Voltage& limit) : link_(console), name_(name), limit_(limit) {}

    Range<Voltage> travel() const override { return {0_V, limit_}; }
    Duration move_time(Voltage) const override { return 10_ms; }
    std::optional<Voltage> tolerance() const override { return widest_miss; }
    Task<> move_to(Voltage target) override {
        require_within("the voltage", target, travel());
        const std::string lines = fmt::format("{0}voltage={1:.3f}\n{0}voltage?", name_, target / 1_V);
        const Request manner{.before_sending = halted_.watch()};
        double volts = 0;
        for (int attempt = 0; attempt < 10; ++attempt) {
            volts = co_await link_.query(lines, mdt693::volts, manner);
            if (abs(volts * 1_V - target) <= widest_miss) co_return;
            co_await sleep_for(20_ms);
        }
        throw Error(
            Cause::instrument, fmt::format("output {} gives {} V, not {}", name_, volts, to_string(target)),
            "Turn master scan off, and check the front knob, the external input and the controller's own limits");
    }
    Task<Voltage> position() override {
        const double volts = co_await link_.query(fmt::format("{}voltage?", name_), mdt693::volts);
        co_return volts * 1_V;
    }
    Task<> halt() override {
        halted_.issue();
        co_return;
    }
    Task<> home() override { return move_to(0_V); }
    Task<bool> homed() override { co_return true; }

private:
    const TextLink& link_;
    char name_;
    const Voltage& limit_;
    Countermand halted_;
};

class Mdt693b final : public LinkedDevice {
public:
    Mdt693b(const DeviceEntry& entry, Context& context)
        : LinkedDevice(entry), link_(entry, context, protocol(), "\r") {}

    Parts parts() override { return {.axes = {{"x", &x_}, {"y", &y_}, {"z", &z_}}}; }

private:
    Task<Identity> identify() override {
        co_await link_.connect();
        const std::string reply = co_await link_.query_text("id?", is_identity);
        const Identity identity{"MDT693B", std::string(word_after(reply, "Serial#:")),
                                std::string(word_after(reply, "Firmware Version:"))};
        co_return identity;
    }
    Task<> prepare() override {
        const double volts = co_await link_.query("vlimit?", mdt693::voltage_limit);
        limit_ = volts * 1_V;
    }

    TextLink link_;
    Voltage limit_;
    Output x_{link_, 'x', limit_};
    Output y_{link_, 'y', limit_};
    Output z_{link_, 'z', limit_};
};

}  // namespace

std::unique_ptr<Device> make_mdt693b(const DeviceEntry& entry, Context& context) {
    allow_port_keys(entry, {});
    return std::make_unique<Mdt693b>(entry, context);
}

}  // namespace lightbench::drivers::thorlabs
