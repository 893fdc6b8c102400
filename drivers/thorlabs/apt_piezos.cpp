#include <array>
#include <cmath>

#include "drivers/thorlabs/apt_controller.hpp"
#include "drivers/thorlabs/thorlabs.hpp"

namespace lightbench::drivers::thorlabs {
namespace {

using apt::Id;

constexpr double full_scale = 32767;
constexpr std::uint32_t zeroed_bit = 0x10;
constexpr std::uint32_t zeroing_bit = 0x20;
constexpr std::uint32_t gauge_bit = 0x100;

// Modes of the loop.
constexpr int open = 1;
constexpr int closed = 2;
constexpr int smoothly = 2;  ///< Added to either.

/// In open loop its quantity is a voltage; in closed loop, a length that the strain gauge measures.
template <class Q>
class Piezo final : public Axis<Q> {
public:
    static constexpr bool closed_loop = std::is_same_v<Q, Length>;

    /// With no `travel`, the controller is asked for it.
    Piezo(AptChannel channel, std::optional<Q> travel) : channel_(std::move(channel)), given_span_(travel) {}

    Task<> prepare() {
        if constexpr (closed_loop) {
            const auto bits = co_await status();
            if ((bits & gauge_bit) == 0)
                throw Error(Cause::instrument, "a channel has no strain gauge", "Use 'loop: open'");
        }
        span_ = given_span_ ? *given_span_ : co_await ask_span();
        if (span_.si() > 0) co_return;
        if (!closed_loop) throw Error(Cause::instrument, "a channel gives no voltage limit", "Check its cables");
        throw Error(Cause::instrument, "a channel does not know its piezo's travel", "Give it, as in 'travel: 20 um'");
    }

    void set_span(Q span) { span_ = span; }

    Range<Q> travel() const override { return {Q(), span_}; }
    Duration move_time(Q) const override { return 10_ms; }
    std::optional<Q> tolerance() const override { return span_ * (closed_loop ? 0.001 : 0.005); }

    Task<> move_to(Q target) override {
        require_within("the target", target, travel());
        const auto still_wanted = halted_.watch();
        const bool ready = co_await homed();
        if (!ready) throw Error(Cause::instrument, "the strain gauge is not zeroed", "Home the axis first");
        co_await engage();
        const std::string steps = little_endian(std::lround(target / span_ * full_scale), 2);
        Q reached;
        for (const Duration deadline = monotonic_now() + 2_s; monotonic_now() < deadline;) {
            is_under_way_ = true;
            co_await channel_.send(output, steps, 0, Priority::normal, still_wanted);
            reached = co_await position();
            is_under_way_ = abs(reached - target) > tolerance();
            if (!is_under_way_) co_return;
            co_await sleep_for(10_ms);
        }
        throw Error(Cause::instrument, "the piezo stays at " + to_string(reached),
                    "Check its cables and the external input");
    }

    Task<Q> position() override {
        const std::string data = co_await channel_.query(apt::next(output), 2);
        co_return span_*(read_little_endian<std::int16_t>(data) / full_scale);
    }
    /// A loop that has not found its target goes on driving the piezo until it is opened.
    Task<> halt() override {
        halted_.issue();
        if (closed_loop && is_under_way_)
            co_await channel_.send(Id::set_piezo_loop, "", open + smoothly, Priority::urgent);
        is_under_way_ = false;
    }

    Task<> home() override {
        if (!closed_loop) co_return co_await move_to(Q());
        co_await channel_.enable();
        co_await channel_.send(Id::zero_piezo, "");
        const Duration start = monotonic_now();
        for (bool began = false; monotonic_now() < start + 60_s;) {
            const auto bits = co_await status();
            began = began || (bits & zeroed_bit) == 0 || (bits & zeroing_bit) != 0 || monotonic_now() > start + 500_ms;
            if (began && (bits & (zeroed_bit | zeroing_bit)) == zeroed_bit) co_return;
            co_await sleep_for(20_ms);
        }
        throw Error(Cause::timeout, "zeroing the strain gauge took over 60 s", "Check the gauge's cable");
    }
    Task<bool> homed() override {
        if (!closed_loop) co_return true;
        const auto bits = co_await status();
        co_return (bits & (zeroed_bit | zeroing_bit)) == zeroed_bit;
    }

private:
    static constexpr Id output = closed_loop ? Id::set_piezo_position : Id::set_piezo_voltage;

    Task<std::uint32_t> status() const {
        const std::string data = co_await channel_.query(Id::request_piezo_bits, 4);
        co_return read_little_endian<std::uint32_t>(data);
    }

    /// Zero if the controller does not say. The manual does not list the query for the travel under this model.
    Task<Q> ask_span() const {
        const auto data = closed_loop ? co_await if_answered(1_s, channel_.query(Id::request_piezo_travel, 2))
                                      : co_await channel_.query(apt::next(Id::set_piezo_limit), 2);
        co_return Q::from_si(read_little_endian<std::uint16_t>(data.value_or("")) / (closed_loop ? 1e7 : 10));
    }

    /// Either step can move the piezo, so they wait for the first move. Each loop ignores the other's commands.
    Task<> engage() const {
        constexpr int wanted = closed_loop ? closed : open;
        co_await channel_.enable();
        for (int attempt = 0; attempt < 4; ++attempt) {
            const std::string mode = co_await channel_.query(apt::next(Id::set_piezo_loop), 1);
            if (mode[0] == wanted || mode[0] == wanted + smoothly) co_return;
            co_await channel_.send(Id::set_piezo_loop, "", wanted + smoothly);
            co_await sleep_for(attempt * 100_ms);
        }
        throw Error(Cause::instrument, "the controller does not change its loop mode",
                    "Check the strain gauge's cable");
    }

    AptChannel channel_;
    std::optional<Q> given_span_;
    Q span_;
    Countermand halted_;
    bool is_under_way_ = false;
};

template <class Q>
class Bpc303 final : public AptController {
public:
    Bpc303(const DeviceEntry& entry, Context& context, std::optional<Q> travel)
        : AptController(entry, context, {"BPC303", 71, true, Id::piezo_keep_alive}), travel_(travel) {}

    Parts parts() override {
        Parts parts;
        for (auto& [bay, piezo] : piezos_) parts.axes.push_back({std::string(1, "xyz"[bay]), &piezo});
        return parts;
    }

private:
    Task<> prepare() override {
        const auto channels = co_await open_channels();
        for (const auto& [bay, channel] : channels)
            co_await piezos_.try_emplace(bay, channel, travel_).first->second.prepare();
    }

    std::optional<Q> travel_;
    std::map<int, Piezo<Q>> piezos_;
};

/// In open loop alone, since it has no input for a strain gauge.
class Kpz101 final : public AptController {
public:
    Kpz101(const DeviceEntry& entry, Context& context)
        : AptController(entry, context, {"KPZ101", 29, false, std::nullopt}) {}

    Parts parts() override { return {.axes = {{"voltage", &piezo_.value()}}}; }

private:
    Task<> prepare() override {
        constexpr std::array limits{75_V, 100_V, 150_V};
        const AptChannel channel = (co_await open_channels()).at(0);
        const auto code =
            read_little_endian<std::uint16_t>(co_await channel.query(apt::next(Id::set_cube_piezo_limit), 2));
        if (code < 1 || code > limits.size())
            throw Error(Cause::instrument, "the controller gives no voltage limit", "Set one in its menu");
        if (!piezo_) piezo_.emplace(channel, std::nullopt);
        piezo_->set_span(limits.at(code - 1));
    }

    std::optional<Piezo<Voltage>> piezo_;
};

}  // namespace

std::unique_ptr<Device> make_kpz101(const DeviceEntry& entry, Context& context) {
    allow_port_keys(entry, {});
    return std::make_unique<Kpz101>(entry, context);
}

std::unique_ptr<Device> make_bpc303(const DeviceEntry& entry, Context& context) {
    const auto loop = allow_port_keys(entry, {"loop", "travel"}).find("loop");
    const auto travel = entry.options.find("travel");
    if (loop && loop->choice({"open", "closed"}) == 1) {
        return std::make_unique<Bpc303<Length>>(
            entry, context,
            travel ? std::optional(read_within<Length>("the travel", *travel, {1_um, 5_mm})) : std::nullopt);
    }
    if (travel) travel->fail("an open loop is driven in volts", "Add 'loop: closed', or leave 'travel' out");
    return std::make_unique<Bpc303<Voltage>>(entry, context, std::nullopt);
}

}  // namespace lightbench::drivers::thorlabs
