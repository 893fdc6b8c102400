#include <fmt/format.h>

#include <cmath>

#include "drivers/thorlabs/text_codecs.hpp"
#include "drivers/thorlabs/thorlabs.hpp"
#include "drivers/transport/text_link.hpp"

namespace lightbench::drivers::thorlabs {
namespace {

constexpr std::uint32_t ell14_model = 0x0E;
constexpr std::int32_t busy = 9;
constexpr Angle widest_miss = 0.2_deg;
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
        : LinkedDevice(entry), address_(address_of(entry.options)), link_(entry, context, protocol(address_), "") {}

    Parts parts() override { return {.axes = {{"angle", static_cast<Axis<Angle>*>(this)}}}; }

private:
    Task<Identity> identify() override {
        co_await link_.connect();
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
        const TextLink::Understands ours = [&](std::string_view line) {
            const auto reply = elliptec::parse(line);
            if (!reply || reply->address != address_) return false;
            return reply->kind == "GS" ? reply->number != busy && (reply->number != 0 || kind == "GS")
                                       : reply->kind == kind;
        };
        const std::string line = co_await link_.query_text(std::move(command), ours, std::move(manner));
        const elliptec::Reply reply = *elliptec::parse(line);
        if (reply.kind != kind) {
            throw Error(Cause::instrument, fmt::format("the mount reports {}", elliptec::status_text(reply.number)),
                        "Check that it turns freely, then home it");
        }
        co_return reply;
    }

    Angle angle_of(const elliptec::Reply& reply) const { return 360_deg * (reply.number / pulses_per_turn_); }

    /// Sends a command that ends at `target`, and again if it falls short.
    Task<> drive(std::string command, Angle target, Request manner) {
        Angle miss;
        for (int attempt = 0; attempt < tries_to_arrive; ++attempt) {
            const auto reply = co_await ask(command, "PO", manner);
            miss = abs(in_turn_of(target, angle_of(reply)) - target);
            reached_ = miss <= widest_miss ? std::optional(target) : std::nullopt;
            manner.before_sending();
            if (reached_) co_return;
        }
        throw Error(Cause::instrument, "the mount stopped " + to_string(miss) + " from its target",
                    "Check that it turns freely");
    }

    Range<Angle> travel() const override { return {0_deg, 360_deg}; }
    /// An estimate: the manual gives no time.
    Duration move_time(Angle distance) const override { return 100_ms + 1_s * (abs(distance) / 400_deg); }

    std::optional<Angle> tolerance() const override { return widest_miss; }

    Task<> move_to(Angle target) override {
        require_within("the target", target, travel());
        if (homing_failed_) throw Error(Cause::instrument, "the axis is not homed", "Run 'lightbench home'");
        const auto still_wanted = halted_.watch();
        const Angle start = co_await position();
        const Request manner{.before_sending = still_wanted, .working_time = move_time(target - start)};
        const auto pulses = std::llround(target / 360_deg * pulses_per_turn_) % std::llround(pulses_per_turn_);
        co_await drive(elliptec::move_command(address_, static_cast<std::int32_t>(pulses)), target, manner);
    }

    Task<Angle> position() override {
        const auto reply = co_await ask(fmt::format("{}gp", address_), "PO", {});
        co_return reached_ ? in_turn_of(*reached_, angle_of(reply)) : angle_of(reply);
    }
    /// A move cannot be cut short, so this waits for its end.
    Task<> halt() override {
        halted_.issue();
        co_await ask(fmt::format("{}gs", address_), "GS", {});
    }
    Task<> home() override {
        const Request manner{.before_sending = halted_.watch(), .working_time = 2 * move_time(360_deg)};
        homing_failed_ = true;
        co_await drive(fmt::format("{}ho0", address_), 0_deg, manner);
        homing_failed_ = false;
    }
    /// It homes itself at power-on, and has no state of not being homed.
    Task<bool> homed() override {
        co_await position();
        co_return !homing_failed_;
    }

    char address_;
    TextLink link_;
    Countermand halted_;
    double pulses_per_turn_ = 1;
    std::optional<Angle> reached_;  ///< The last move's target, if it got there.
    bool homing_failed_ = false;
};

}  // namespace

std::unique_ptr<Device> make_ell14(const DeviceEntry& entry, Context& context) {
    allow_port_keys(entry, {"address"});
    return std::make_unique<Ell14>(entry, context);
}

}  // namespace lightbench::drivers::thorlabs
