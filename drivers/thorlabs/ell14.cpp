#include <fmt/format.h>

#include <cmath>

#include "drivers/thorlabs/text_codecs.hpp"
#include "drivers/thorlabs/thorlabs.hpp"
#include "drivers/transport/console.hpp"

namespace lightbench::drivers::thorlabs {
namespace {

constexpr std::uint32_t ell14_model = 0x0E;
constexpr std::int32_t busy = 9;
constexpr Angle tolerance = 0.2_deg;
constexpr int tries_to_arrive = 3;

char address_of(const yaml::Node& options) {
    const auto given = options.find("address");
    if (!given) return '0';
    const auto number = hexadecimal(given->text());
    if (!number || given->text().size() != 1)
        given->fail("this is not an Elliptec address", "Give one of 0 to 9 or A to F");
    return "0123456789ABCDEF"[*number];
}

Protocol protocol(char address) {
    // A carriage return discards any half-sent command.
    return {.name = "Elliptec",
            .line = {9600},
            .take_message = take_line,
            .fence = fmt::format("\r{}gv", address),
            .answers_fence = [](std::string_view line) {
                const auto reply = elliptec::parse(line);
                return reply && reply->kind == "GV";
            }};
}

class Ell14 final : public LinkedDevice, Axis<Angle> {
public:
    Ell14(const DeviceEntry& entry, Context& context)
        : LinkedDevice(entry), address_(address_of(entry.options)), console_(entry, context, protocol(address_), "") {}

    Parts parts() override { return {.axes = {{"angle", static_cast<Axis<Angle>*>(this)}}}; }

private:
    Task<Identity> identify() override {
        co_await console_.connect();
        const auto reply = co_await ask(fmt::format("{}in", address_), "IN", {});
        const auto info = elliptec::info_of(reply);
        if (!info || info->model != ell14_model || info->pulses == 0) {
            throw Error(Cause::instrument, fmt::format("the module that answers {:?} is not an ELL14", reply.data),
                        "Check 'address'");
        }
        // The manual's table gives another number than real units do.
        pulses_per_turn_ = info->pulses;
        const Identity identity{"ELL14", info->serial, info->firmware};
        co_return identity;
    }

    /// A fault comes in place of the reply, and "busy" before it.
    Task<elliptec::Reply> ask(std::string command, std::string kind, Request manner) const {
        const Console::Understands ours = [&](std::string_view line) {
            const auto reply = elliptec::parse(line);
            if (!reply || reply->address != address_) return false;
            return reply->kind == "GS" ? reply->number != busy && (reply->number != 0 || kind == "GS")
                                       : reply->kind == kind;
        };
        const std::string line = co_await console_.query_text(std::move(command), ours, std::move(manner));
        const elliptec::Reply reply = *elliptec::parse(line);
        if (reply.kind != kind) {
            throw Error(Cause::instrument, fmt::format("the mount reports {}", elliptec::status_text(reply.number)),
                        "Check that it turns freely, then home it");
        }
        co_return reply;
    }

    Angle angle_of(const elliptec::Reply& reply) const {
        const Angle angle = 360_deg * (reply.number / pulses_per_turn_);
        return target_ ? in_turn_of(*target_, angle) : angle;
    }

    Range<Angle> travel() const override { return {0_deg, 360_deg}; }
    /// An estimate: the manual gives no time.
    Duration move_time(Angle distance) const override { return 100_ms + 1_s * (abs(distance) / 400_deg); }

    Task<> move_to(Angle target) override {
        require_within("the target", target, travel());
        const auto still_wanted = halted_.watch();
        const Angle start = co_await position();
        const Request manner{.before_sending = still_wanted, .working_time = move_time(target - start)};
        const auto pulses = std::llround(target / 360_deg * pulses_per_turn_) % std::llround(pulses_per_turn_);
        target_ = target;
        Angle miss;
        for (int attempt = 0; attempt < tries_to_arrive; ++attempt) {
            const auto reply =
                co_await ask(elliptec::move_command(address_, static_cast<std::int32_t>(pulses)), "PO", manner);
            still_wanted();
            miss = abs(angle_of(reply) - target);
            if (miss <= tolerance) co_return;
        }
        throw Error(Cause::instrument, "the mount stopped " + to_string(miss) + " from its target",
                    "Check that it turns freely");
    }

    Task<Angle> position() override {
        const auto reply = co_await ask(fmt::format("{}gp", address_), "PO", {});
        co_return angle_of(reply);
    }
    /// A move cannot be cut short, so this waits for its end.
    Task<> halt() override {
        halted_.issue();
        co_await ask(fmt::format("{}gs", address_), "GS", {});
    }
    Task<> home() override {
        const Request manner{.before_sending = halted_.watch(), .working_time = 2 * move_time(360_deg)};
        target_ = 0_deg;
        co_await ask(fmt::format("{}ho0", address_), "PO", manner);
    }
    /// It has no state of not being homed.
    Task<bool> homed() override {
        co_await position();
        co_return true;
    }

    char address_;
    Console console_;
    Countermand halted_;
    double pulses_per_turn_ = 1;
    std::optional<Angle> target_;
};

}  // namespace

std::unique_ptr<Device> make_ell14(const DeviceEntry& entry, Context& context) {
    allow_port_keys(entry, {"address"});
    return std::make_unique<Ell14>(entry, context);
}

}  // namespace lightbench::drivers::thorlabs
