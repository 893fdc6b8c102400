#include "drivers/thorlabs/text_codecs.hpp"
#include "drivers/thorlabs/thorlabs.hpp"
#include "drivers/transport/text_link.hpp"

namespace lightbench::drivers::thorlabs {
namespace {

constexpr int manual_mode = 1;
constexpr Duration longest_change = 2_s;

bool is_identity(std::string_view reply) { return reply.find("SC10") != std::string_view::npos; }

Protocol protocol() {
    // It answers within a millisecond, and a closing shutter should not wait long for a lost reply.
    return {.name = "SC10",
            .line = {9600},
            .take_message = sc10::take_reply,
            .fence = "id?\r",
            .answers_fence = is_identity,
            .patience = 120_ms};
}

class Shutter final : public LinkedDevice, LightGate {
public:
    Shutter(const DeviceEntry& entry, Context& context)
        : LinkedDevice(entry), link_(entry, context, protocol(), "\r") {}

    Parts parts() override { return {.shutter = this}; }

private:
    Task<Identity> identify() override {
        co_await link_.connect();
        const std::string reply = co_await link_.query_text("id?", is_identity);
        const Identity identity{"SC10", "", std::string(word_after(reply, "VERSION"))};
        co_return identity;
    }

    Task<> prepare() override {
        const int mode = co_await number("mode?", Priority::normal);
        if (mode == manual_mode) co_return;
        // Enabled in manual mode is open, so it is disabled first.
        co_await turn(false, nullptr);
        co_await say("mode=1", {});
    }

    Task<std::string> say(std::string command, Request manner) const {
        const TextLink::Understands echoed = [&](std::string_view reply) {
            const auto value = sc10::value_of(reply, command);
            return value && (command.ends_with('?') ? whole_number(*value).has_value() : value->empty());
        };
        const std::string reply = co_await link_.query_text(command, echoed, std::move(manner));
        co_return *sc10::value_of(reply, command);
    }
    Task<int> number(std::string query, Priority priority) const {
        const Request manner{.priority = priority};
        const std::string value = co_await say(std::move(query), manner);
        co_return *whole_number(value);
    }

    Task<> set_lit(bool lit) override {
        if (!lit) closed_.issue();
        return turn(lit, lit ? closed_.watch() : nullptr);
    }

    /// The controller only toggles. A toggle is sent only on a state read since the last toggle, and never repeated.
    Task<> turn(bool open, std::function<void()> still_wanted) {
        const Priority priority = open ? Priority::normal : Priority::urgent;
        for (const Duration deadline = monotonic_now() + longest_change; monotonic_now() < deadline;) {
            const std::uint64_t toggles_before = toggles_;
            const int enabled = co_await number("ens?", priority);
            if (still_wanted) still_wanted();
            if ((enabled == 1) != open) {
                if (open) co_await require_interlock();
                co_await toggle(priority, toggles_before, still_wanted);
                continue;
            }
            const int closed = co_await number("closed?", priority);
            if ((closed == 0) == open) co_return;
            co_await sleep_for(5_ms);
        }
        throw Error(Cause::instrument, open ? "the shutter does not open" : "the shutter does not close",
                    open ? "Check its key, its cable, and that it is in manual mode" : "Turn the laser's key off");
    }

    Task<> toggle(Priority priority, std::uint64_t toggles_before, std::function<void()> still_wanted) {
        const auto on_fresh_state = [&] {
            if (still_wanted) still_wanted();
            if (toggles_ != toggles_before) throw Error(Cause::timeout, "another toggle came first");
            ++toggles_;
        };
        const Request manner{.priority = priority, .before_sending = on_fresh_state, .repeatable = false};
        try {
            co_await say("ens", manner);
        } catch (const Error& error) {
            if (error.cause() != Cause::timeout) throw;
        }
    }

    Task<> require_interlock() const {
        const int tripped = co_await number("interlock?", Priority::normal);
        if (tripped != 0)
            throw Error(Cause::instrument, "the shutter's interlock is tripped", "Close its interlock loop");
    }

    Task<bool> lit() override {
        const int enabled = co_await number("ens?", Priority::normal);
        const int closed = co_await number("closed?", Priority::normal);
        co_return enabled != 0 || closed == 0;
    }

    TextLink link_;
    Countermand closed_;
    std::uint64_t toggles_ = 0;
};

}  // namespace

std::unique_ptr<Device> make_sc10(const DeviceEntry& entry, Context& context) {
    allow_port_keys(entry, {});
    return std::make_unique<Shutter>(entry, context);
}

}  // namespace lightbench::drivers::thorlabs
