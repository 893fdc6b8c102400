#include <algorithm>
#include <cmath>

#include "drivers/nkt/module.hpp"
#include "drivers/nkt/nkt.hpp"

namespace lightbench::drivers::nkt {
namespace {

constexpr int varia_type = 0x68;

constexpr std::uint8_t level_register = 0x32;
constexpr std::uint8_t upper_edge_register = 0x33;  ///< Of the short-wave-pass filter.
constexpr std::uint8_t lower_edge_register = 0x34;  ///< Of the long-wave-pass filter.
constexpr std::uint8_t status_register = 0x66;

constexpr std::uint32_t moving_bits = 0x7000;
constexpr double level_steps = 1000;
constexpr Length step = 0.1_nm;
constexpr Range<Length> edges{400_nm, 850_nm};
constexpr Range<Length> bandwidths{10_nm, 100_nm};
/// NKT gives neither time.
constexpr Duration time_to_start = 50_ms;
constexpr Duration longest_move = 20_s;

/// In the module's steps.
struct Band {
    std::int64_t lower;
    std::int64_t upper;

    Length centre() const { return step * (static_cast<double>(lower + upper) / 2); }
    Length width() const { return step * static_cast<double>(upper - lower); }
};

/// A band between two sliding edge filters, and a neutral-density filter for its amplitude.
class Varia final : public LinkedDevice, TunableFilter {
public:
    Varia(const DeviceEntry& entry, Context& context)
        : LinkedDevice(entry), link_(interbus_link(entry, context)), one_change_(context.executor) {}

    Parts parts() override {
        return {.filter = this,
                .settings = {{.name = "bandwidth",
                              .dimension = Dimension::length,
                              .range = {bandwidths.low.si(), bandwidths.high.si()},
                              .read = [this] { return bandwidth(); },
                              .write = [this](double to) { return set_bandwidth(Length::from_si(to)); },
                              .tolerance = Tolerance{step.si()}}}};
    }

private:
    Task<Identity> identify() override {
        co_await link_->connect();
        // A second pass makes up for a reply that was lost.
        for (std::size_t turn = 0; turn < 2 * accessory_addresses.size() && !varia_; ++turn) {
            const Module module(link_, accessory_addresses.at(turn % accessory_addresses.size()));
            if (co_await module.type_if_present() == varia_type) varia_ = module;
        }
        if (!varia_) {
            throw Error(Cause::timeout, "no VARIA answers on " + link_->port(),
                        "Check the bus cable from the laser, and that the laser is on");
        }
        co_return co_await varia_->identity("SuperK VARIA");
    }

    Range<Length> wavelength_range() const override {
        return {edges.low + bandwidths.low / 2, edges.high - bandwidths.low / 2};
    }
    int most_lines() const override { return 1; }
    Length wavelength_tolerance() const override { return step; }
    bool can_block() const override { return false; }
    Task<> set_passing(bool) override { throw Error(Cause::instrument, "a VARIA cannot block its beam"); }
    Task<bool> passing() override { co_return !(co_await lines()).empty(); }

    Task<Band> band() const {
        const std::int64_t lower = co_await varia_->read(lower_edge_register, 2);
        co_return Band{lower, co_await varia_->read(upper_edge_register, 2)};
    }

    Task<std::vector<SpectralLine>> lines() override {
        const auto turn = co_await one_change_.enter();
        const auto level = co_await varia_->read(level_register, 2);
        const Band held = co_await band();
        std::vector<SpectralLine> lines;
        if (level > 0 && held.upper > held.lower)
            lines.push_back({held.centre(), Fraction::from_si(level / level_steps)});
        co_return lines;
    }

    /// It keeps the width that it has, unless that is none that it offers.
    Task<> set_lines(std::vector<SpectralLine> lines) override {
        lines = lines_to_light(*this, std::move(lines));
        const auto turn = co_await one_change_.enter();
        std::int64_t level = 0;
        if (!lines.empty()) {
            const Band held = co_await band();
            const bool is_offered =
                held.width() > bandwidths.low - step / 2 && held.width() < bandwidths.high + step / 2;
            co_await move_edges(held, lines[0].wavelength, is_offered ? held.width() : bandwidths.low);
            level = std::max(1L, std::lround(lines[0].amplitude.si() * level_steps));
        }
        co_await varia_->write(level_register, level, 2);
        co_await until_at_rest();
    }

    Task<double> bandwidth() {
        const auto turn = co_await one_change_.enter();
        co_return (co_await band()).width().si();
    }
    Task<> set_bandwidth(Length width) {
        require_within("the bandwidth", width, bandwidths);
        const auto turn = co_await one_change_.enter();
        const Band held = co_await band();
        co_await move_edges(held, held.centre(), width);
        co_await until_at_rest();
    }

    /// The edge that narrows the band goes first, so that no more light passes on the way.
    Task<> move_edges(Band held, Length centre, Length width) const {
        require_within<Length>("the middle of a band of " + to_string(width), centre,
                               {edges.low + width / 2, edges.high - width / 2});
        const std::int64_t lower = std::llround((centre - width / 2) / step);
        const bool lower_first = lower > held.lower;
        if (lower_first) co_await varia_->write(lower_edge_register, lower, 2);
        co_await varia_->write(upper_edge_register, lower + std::llround(width / step), 2);
        if (!lower_first) co_await varia_->write(lower_edge_register, lower, 2);
    }

    Task<> until_at_rest() const {
        const Duration began = monotonic_now();
        for (bool has_moved = false; monotonic_now() < began + longest_move; co_await sleep_for(10_ms)) {
            const bool had_time = monotonic_now() > began + time_to_start;
            const bool is_moving = (co_await varia_->read(status_register, 2) & moving_bits) != 0;
            if (!is_moving && (has_moved || had_time)) co_return;
            has_moved = has_moved || is_moving;
        }
        throw Error(Cause::instrument, "the VARIA's filters still move after " + to_string(longest_move),
                    "Switch the laser off and on");
    }

    std::shared_ptr<Link> link_;
    Turnstile one_change_;
    std::optional<Module> varia_;
};

}  // namespace

std::unique_ptr<Device> make_varia(const DeviceEntry& entry, Context& context) {
    allow_port_keys(entry, {});
    return std::make_unique<Varia>(entry, context);
}

}  // namespace lightbench::drivers::nkt
