#include <fmt/format.h>

#include <cmath>

#include "drivers/newport/newport.hpp"
#include "drivers/transport/text_link.hpp"

namespace lightbench::drivers::newport {
namespace {

constexpr int refused_bits = 1 | 2;
constexpr int too_bright_bits = 4 | 8;
constexpr int busy_bit = 32;
constexpr int new_reading_bit = 128;
constexpr Duration update_time = 75_ms;
constexpr Duration longest_ranging = 3_s;
/// Wider than any head; the meter refuses what its own does not have.
constexpr Range<double> wavelengths{190e-9, 9999e-9};

/// No status byte is this high while service requests are off, and a reading has an exponent.
bool is_wavelength(std::string_view reply) { return whole_number(reply) >= 190; }

std::optional<int> status_byte(std::string_view reply) {
    const auto value = whole_number(reply);
    return value < 256 ? value : std::nullopt;
}

std::optional<double> reading(std::string_view reply) {
    return reply.find_first_of("Ee") == std::string_view::npos ? std::nullopt : decimal(reply);
}

Protocol protocol() {
    // The 1830-C has no identity query, so its wavelength serves as the fence.
    return {.name = "Newport 1830",
            .line = {9600},
            .take_message = take_line,
            .fence = "W?\n",
            .answers_fence = is_wavelength};
}

class Meter final : public LinkedDevice, PowerMeter {
public:
    Meter(const DeviceEntry& entry, Context& context, bool has_identity)
        : LinkedDevice(entry),
          link_(entry, context, protocol(), "\n"),
          one_use_(context.executor),
          has_identity_(has_identity) {
        if (const auto fitted = entry.options.find("attenuator")) attenuator_ = fitted->as<bool>();
    }

    Parts parts() override {
        const Setting colour{"wavelength",
                             Dimension::length,
                             wavelengths,
                             [this] { return wavelength(); },
                             [this](double to) { return set_wavelength(to); },
                             false,
                             Tolerance{(0.5_nm).si()}};
        const Setting attenuated{"attenuator",
                                 Dimension::number,
                                 {0, 1},
                                 [this] { return attenuator(); },
                                 [this](double to) { return set_attenuator(to != 0); },
                                 true};
        return {.meter = this, .settings = {colour, attenuated}};
    }

private:
    Task<Identity> identify() override {
        co_await link_.connect();
        Identity identity{"1830-C"};
        co_await wavelength();
        if (!has_identity_) co_return identity;
        const TextLink::Understands named = [](std::string_view reply) {
            return reply.find("1830-R") != std::string_view::npos;
        };
        const std::string reply = co_await link_.query_text("*IDN?", named);
        const auto words = fields(reply, ' ');
        if (words.size() >= 5) identity = {words[1], words.back(), words[2]};
        if (words.size() < 5) identity.model = reply;
        co_return identity;
    }

    /// Watts, with auto range and no averaging: an average would include light from before `measure` was called.
    Task<> prepare() override {
        if (!link_.on_gpib()) co_await link_.command("E0");
        for (const char* command : {"G1", "U1", "R0", "F3"}) co_await set(command);
        // It forgets the attenuator when it is switched off.
        if (!attenuator_) attenuator_ = co_await link_.query("A?", flag);
        co_await set_attenuator(*attenuator_);
    }

    Task<> set(std::string command) const {
        const int status = co_await link_.query("C\n" + command + "\nQ?", status_byte);
        if ((status & refused_bits) != 0)
            throw Error(Cause::instrument, "the meter refused " + command, "Check its detector and calibration module");
    }

    Task<double> wavelength() const {
        const std::string reply = co_await link_.query_text("W?", is_wavelength);
        co_return *whole_number(reply) / 1e9;
    }
    Task<> set_wavelength(double metres) {
        require_within("the wavelength", metres, wavelengths, Dimension::length);
        const auto turn = co_await one_use_.enter();
        const long nanometres = std::lround(metres * 1e9);
        // Each change is written to the calibration module's memory.
        double held = co_await wavelength();
        if (std::lround(held * 1e9) == nanometres) co_return;
        co_await link_.query(fmt::format("W{}\nQ?", nanometres), status_byte);
        held = co_await wavelength();
        if (std::lround(held * 1e9) != nanometres) {
            throw Error(Cause::out_of_range, "the meter stays at " + format_si(held, Dimension::length),
                        "Choose a wavelength that its head has");
        }
    }

    Task<double> attenuator() const {
        const bool fitted = co_await link_.query("A?", flag);
        co_return fitted ? 1 : 0;
    }
    Task<> set_attenuator(bool fitted) {
        attenuator_ = fitted;
        return set(fitted ? "A1" : "A0");
    }

    /// Readings that follow each other wait for two updates each.
    Duration readout_time() const override { return 2 * update_time; }

    Task<Power> measure() override {
        const auto turn = co_await one_use_.enter();
        // The first reading to end began before this call.
        co_await await_reading();
        co_await await_reading();
        const double watts = co_await link_.query("D?", reading);
        const int status = co_await link_.query("Q?", status_byte);
        if ((status & too_bright_bits) != 0) throw too_bright();
        co_return Power::from_si(watts);
    }

    Task<> await_reading() const {
        int status = co_await link_.query("C\nQ?", status_byte);
        for (const Duration start = monotonic_now(); (status & new_reading_bit) == 0 || (status & busy_bit) != 0;) {
            const Duration waited = monotonic_now() - start;
            if ((status & too_bright_bits) != 0 && (status & busy_bit) == 0 && waited > 4 * update_time)
                throw too_bright();
            if (waited > longest_ranging)
                throw Error(Cause::timeout, "the meter gives no new reading", "Check that it is not on hold");
            co_await sleep_for(std::min(waited, 5_ms));
            status = co_await link_.query("Q?", status_byte);
        }
    }

    static NoReading too_bright() {
        return NoReading("the reading is over range", "Lower the power, or fit the attenuator");
    }

    TextLink link_;
    Turnstile one_use_;
    bool has_identity_;
    std::optional<bool> attenuator_;
};

}  // namespace

std::unique_ptr<Device> make_1830c(const DeviceEntry& entry, Context& context) {
    allow_port_keys(entry, {"gpib", "attenuator"});
    return std::make_unique<Meter>(entry, context, false);
}

std::unique_ptr<Device> make_1830r(const DeviceEntry& entry, Context& context) {
    allow_port_keys(entry, {"gpib", "attenuator"});
    return std::make_unique<Meter>(entry, context, true);
}

}  // namespace lightbench::drivers::newport
