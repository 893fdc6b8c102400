#include <fmt/format.h>

#include <cmath>

#include "drivers/ando/ando.hpp"
#include "drivers/transport/text_link.hpp"

namespace lightbench::drivers::ando {
namespace {

/// It can stop answering for some seconds after `L1`, and while it tunes.
constexpr Duration longest_silence = 4_s;
constexpr Duration longest_tuning = 30_s;

double watts_of(double dbm) { return 1e-3 * std::pow(10, dbm / 10); }

bool is_identity(std::string_view reply) { return reply.starts_with("ANDO") && fields(reply, '/').size() >= 3; }

/// No manual is public: the commands are those of lab programs. As a filter it has one line, and to block that it
/// turns its output off.
class Aq4321 final : public LinkedDevice, LightSource, TunableFilter {
public:
    Aq4321(const DeviceEntry& entry, Context& context) : LinkedDevice(entry), link_(entry, context, {}, "\r\n") {}

    Parts parts() override { return {.source = this, .filter = this}; }

private:
    Task<Identity> identify() override {
        co_await link_.connect();
        // Without DELIM1 its replies have no line end.
        const std::string reply = co_await link_.query_text("DELIM1\n*IDN?", is_identity);
        const auto parts = fields(reply, '/');
        if (parts[1] != "AQ4321A" && parts[1] != "AQ4321D") {
            throw Error(Cause::instrument, "this is an " + parts[1] + ", not an AQ4321A or D", "Check 'gpib'");
        }
        band_ = parts[1] == "AQ4321A" ? Range<Length>{1480_nm, 1580_nm} : Range<Length>{1520_nm, 1620_nm};
        const Identity identity{parts[1], parts[2], parts.size() > 3 ? parts[3] : ""};
        co_return identity;
    }

    Task<> prepare() override {
        const double low = co_await number("PDBMIN?");
        const double high = co_await number("PDBMAX?");
        power_range_ = {watts_of(low), watts_of(high)};
    }

    Task<double> number(std::string lines, Duration working_time = {}) const {
        Request manner{.working_time = std::max(working_time, silent_until_ - monotonic_now())};
        return link_.query(std::move(lines), decimal, std::move(manner));
    }

    Task<Interlock> interlock() override {
        const double locked = co_await number("LOCK?");
        const double starting = co_await number("INIT?");
        Interlock state{locked == 0 && starting == 0};
        if (!state.ok)
            state.cause = locked != 0 ? "it is locked; type its code on the front panel" : "it is initialising";
        co_return state;
    }

    Task<> set_lit(bool lit) override {
        wanted_ = lit;
        return apply();
    }
    Task<> apply() {
        if (!wanted_ || !passing_ || !has_line_) co_return co_await turn_off();
        try {
            co_await turn_on(turned_off_.watch());
        } catch (const Error& error) {
            if (error.cause() == Cause::instrument) wanted_ = false;
            throw;
        }
        emitting_ = true;
    }

    Task<> turn_on(std::function<void()> still_wanted) {
        const double was_on = co_await number("L?");
        still_wanted();
        if (was_on != 0) co_return;
        const Interlock state = co_await interlock();
        if (!state.ok) throw Error(Cause::instrument, "the laser cannot emit: " + state.cause);
        const Request manner{.before_sending = still_wanted};
        silent_until_ = monotonic_now() + longest_silence;
        co_await link_.command("L1", manner);
        const double is_on = co_await number("L?");
        silent_until_ = {};
        still_wanted();
        if (is_on == 0) throw Error(Cause::instrument, "the output did not come on", "Look at the front panel");
        // Whether it signals the end of a move that was made in the dark is not known.
        if (std::exchange(tuned_in_dark_, false)) co_await has_tuned_within(longest_silence);
        still_wanted();
    }

    /// `L0` has been seen not to take effect.
    Task<> turn_off() {
        turned_off_.issue();
        emitting_ = false;
        for (int attempt = 0; attempt < 10; ++attempt) {
            const Request urgent{.priority = Priority::urgent,
                                 .working_time = std::max(0_s, silent_until_ - monotonic_now())};
            const bool is_on = co_await link_.query("L0\nL?", flag, urgent);
            if (!is_on) co_return;
            co_await sleep_for(20_ms);
        }
        throw Error(Cause::instrument, "the output stays on", "Turn it off on the front panel");
    }

    Task<bool> lit() override {
        // While the filter blocks it, or is about to stop blocking, its output is off and it still counts as lit.
        const bool was_paused = wanted_ && !emitting_;
        const double is_on = co_await number("L?");
        co_return is_on != 0 || (wanted_ && (was_paused || !emitting_));
    }

    Setting power() override {
        constexpr Tolerance one_step{.relative = 0.023};  // 0.1 dB
        return {"power",
                Dimension::power,
                power_range_,
                [this] { return level(); },
                [this](double to) { return set_level(to); },
                false,
                one_step};
    }
    Task<double> level() const { co_return watts_of(co_await number("TPDB?")); }
    Task<> set_level(double watts) const {
        require_within("the power", watts, power_range_, Dimension::power);
        // It has steps of 0.1 dB. Rounding down keeps within a ceiling on power.
        const double dbm = std::floor(100 * std::log10(watts / 1e-3) + 1e-6) / 10;
        const double held = co_await number(fmt::format("TPDB {:.1f}\nTPDB?", dbm));
        if (std::abs(held - dbm) > 0.05) {
            throw Error(Cause::out_of_range, "the power stays at " + format_si(watts_of(held), Dimension::power),
                        "Choose one that it has at this wavelength");
        }
    }

    Range<Length> wavelength_range() const override { return band_; }
    int most_lines() const override { return 1; }

    Task<> set_lines(std::vector<SpectralLine> lines) override {
        lines = lines_to_light(*this, std::move(lines));
        if (!lines.empty()) {
            if (lines[0].amplitude != 100_percent)
                throw Error(Cause::out_of_range, "a laser's line has no amplitude",
                            "Leave it at 100 %, and set the power");
            co_await tune(lines[0].wavelength / 1_nm);
        }
        const bool changed = std::exchange(has_line_, !lines.empty()) != !lines.empty();
        if (changed) co_await apply();
    }

    Task<bool> has_tuned_within(Duration limit) const {
        for (const Duration deadline = monotonic_now() + limit; monotonic_now() < deadline;) {
            if (co_await number("SRQ0?", 1_s) > 0) co_return true;
            co_await sleep_for(10_ms);
        }
        co_return false;
    }

    /// The one program known to wait for a move's end does so with the output on. With it off, the wait is put off.
    Task<> tune(double nanometres) {
        tuned_in_dark_ = co_await number("L?") == 0;
        co_await link_.command(fmt::format("TWL {:.3f}", nanometres));
        for (const Duration deadline = monotonic_now() + longest_tuning;; co_await sleep_for(10_ms)) {
            if (tuned_in_dark_ ? std::abs(co_await number("TWL?", 1_s) - nanometres) <= 0.0015
                               : co_await has_tuned_within(1_s))
                break;
            tuned_in_dark_ = co_await number("L?") == 0;
            if (monotonic_now() > deadline)
                throw Error(Cause::timeout, "tuning took over " + to_string(longest_tuning),
                            "Look at the front panel, and check that it is unlocked");
        }
        const double held = co_await number("TWL?");
        if (std::abs(held - nanometres) > 0.0015)
            throw Error(Cause::instrument, fmt::format("the laser stays at {} nm", held), "Check that it is unlocked");
    }

    Task<std::vector<SpectralLine>> lines() override {
        const double nanometres = co_await number("TWL?");
        std::vector<SpectralLine> lines;
        if (has_line_) lines.push_back({Length::from_si(nanometres / 1e9)});
        co_return lines;
    }
    Task<> set_passing(bool passing) override {
        passing_ = passing;
        return apply();
    }
    Task<bool> passing() override {
        const double is_on = co_await number("L?");
        co_return passing_ || is_on != 0;
    }

    TextLink link_;
    Countermand turned_off_;
    Range<Length> band_;
    Range<double> power_range_{};
    Duration silent_until_;
    bool wanted_ = false;
    bool emitting_ = false;
    bool passing_ = true;
    bool has_line_ = true;
    bool tuned_in_dark_ = false;
};

}  // namespace

std::unique_ptr<Device> make_aq4321(const DeviceEntry& entry, Context& context) {
    allow_port_keys(entry, {"gpib"});
    if (!entry.options.find("gpib"))
        entry.options.fail("this laser is driven through a Prologix adapter", "Add its address, as in 'gpib: 24'");
    return std::make_unique<Aq4321>(entry, context);
}

}  // namespace lightbench::drivers::ando
