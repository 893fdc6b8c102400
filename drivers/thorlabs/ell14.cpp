#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "drivers/thorlabs/text_codecs.hpp"
#include "drivers/thorlabs/thorlabs.hpp"
#include "drivers/transport/text_link.hpp"

namespace lightbench::drivers::thorlabs {
namespace {

constexpr std::uint32_t ell14_model = 0x0E;
constexpr std::int32_t mechanical_timeout = 2;
constexpr std::int32_t busy = 9;
constexpr Angle widest_miss = 0.2_deg;
constexpr int tries_to_arrive = 3;
/// A move that is sent sooner can go to 0 instead. This is how long pylablib waits.
constexpr Duration usual_pause = 100_ms;
/// Thorlabs' own program waits this many times longer before it repeats a move that has stalled.
constexpr double pauses_after_stalling = 5;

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
        : LinkedDevice(entry), address_(address_of(entry.options)), link_(entry, context, protocol(address_), "") {
        if (const auto pause = entry.options.find("pause"))
            pause_ = read_within<Duration>("the pause", *pause, {0_s, 2_s});
    }

    Parts parts() override { return {.axes = {{"angle", static_cast<Axis<Angle>*>(this)}}}; }

private:
    Task<Identity> identify() override {
        co_await link_.connect();
        const auto reply = co_await ask(fmt::format("{}in", address_), "IN");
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
    Task<elliptec::Reply> exchange(std::string command, std::string kind, Request manner) const {
        const TextLink::Understands ours = [&](std::string_view line) {
            const auto reply = elliptec::parse(line);
            if (!reply || reply->address != address_) return false;
            return reply->kind == "GS" ? reply->number != busy && (reply->number != 0 || kind == "GS")
                                       : reply->kind == kind;
        };
        const std::string line = co_await link_.query_text(std::move(command), ours, std::move(manner));
        co_return *elliptec::parse(line);
    }

    Task<elliptec::Reply> ask(std::string command, std::string kind) const {
        const auto reply = co_await exchange(std::move(command), kind, {});
        if (reply.kind != kind) throw fault_of(reply);
        co_return reply;
    }
    static Error fault_of(const elliptec::Reply& status) {
        return {Cause::instrument, fmt::format("the mount reports {}", elliptec::status_text(status.number)),
                "Check that it turns freely, then home it"};
    }

    /// Its counter can be whole turns from the travel.
    Angle angle_of(const elliptec::Reply& reply) const {
        const Angle counted = 360_deg * (reply.number / pulses_per_turn_);
        if (counted >= -widest_miss && counted <= 360_deg + widest_miss) return counted;
        return counted - 360_deg * std::floor((counted + widest_miss) / 360_deg);
    }

    /// Sends a command that ends at `target`, and again if it stalls or falls short. It cannot be read on the way, so
    /// only its end can show that it has left `span`.
    Task<> drive(std::string command, Angle target, Range<Angle> span, Request manner) {
        Angle miss;
        manner.quiet_time = pause_;
        for (int attempt = 1; attempt <= tries_to_arrive; ++attempt) {
            const auto reply = co_await exchange(command, "PO", manner);
            reached_.reset();
            if (reply.kind != "PO") {
                if (reply.number != mechanical_timeout || attempt == tries_to_arrive) throw fault_of(reply);
                manner.quiet_time = pauses_after_stalling * pause_;
                continue;
            }
            const Angle end = in_turn_of(target, angle_of(reply));
            miss = abs(end - target);
            if (miss <= widest_miss) reached_ = target;
            manner.before_sending();
            if (reached_) co_return;
            if (end < span.low - 10 * widest_miss || end > span.high + 10 * widest_miss) {
                throw Error(Cause::instrument, fmt::format("the mount strayed {} from its target", to_string(miss)),
                            "Give it a longer 'pause' before each move");
            }
        }
        throw Error(Cause::instrument, "the mount stopped " + to_string(miss) + " from its target",
                    "Check that it turns freely");
    }

    Range<Angle> travel() const override { return {0_deg, 360_deg}; }
    /// An estimate: the manual gives no time.
    Duration move_time(Angle distance) const override { return pause_ + 100_ms + 1_s * (abs(distance) / 400_deg); }

    std::optional<Angle> tolerance() const override { return widest_miss; }

    Task<> move_to(Angle target) override {
        require_within("the target", target, travel());
        if (homing_failed_) throw Error(Cause::instrument, "the axis is not homed", "Run 'lightbench home'");
        const auto still_wanted = halted_.watch();
        const Angle start = co_await position();
        const Request manner{.before_sending = still_wanted, .working_time = move_time(target - start)};
        // A whole turn would be taken as 0, and reached the long way round.
        const auto pulses = std::lround(std::min(target / 360_deg * pulses_per_turn_, pulses_per_turn_ - 1));
        co_await drive(elliptec::move_command(address_, static_cast<std::int32_t>(pulses)), target,
                       {std::min(start, target), std::max(start, target)}, manner);
    }

    Task<Angle> position() override {
        const auto reply = co_await ask(fmt::format("{}gp", address_), "PO");
        co_return reached_ ? in_turn_of(*reached_, angle_of(reply)) : angle_of(reply);
    }
    /// A move cannot be cut short, so this waits for its end.
    Task<> halt() override {
        halted_.issue();
        co_await ask(fmt::format("{}gs", address_), "GS");
    }
    Task<> home() override {
        const Request manner{.before_sending = halted_.watch(), .working_time = 2 * move_time(360_deg)};
        homing_failed_ = true;
        co_await drive(fmt::format("{}ho0", address_), 0_deg, travel(), manner);
        homing_failed_ = false;
    }
    /// It homes itself at power-on, and has no state of not being homed.
    Task<bool> homed() override {
        co_await position();
        co_return !homing_failed_;
    }

    char address_;
    TextLink link_;
    Duration pause_ = usual_pause;
    Countermand halted_;
    double pulses_per_turn_ = 1;
    std::optional<Angle> reached_;  ///< The last move's target, if it got there.
    bool homing_failed_ = false;
};

}  // namespace

std::unique_ptr<Device> make_ell14(const DeviceEntry& entry, Context& context) {
    allow_port_keys(entry, {"address", "pause"});
    return std::make_unique<Ell14>(entry, context);
}

}  // namespace lightbench::drivers::thorlabs
