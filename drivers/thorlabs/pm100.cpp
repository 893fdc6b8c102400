#include <fmt/format.h>

#include <cmath>

#include "drivers/scpi/instrument.hpp"
#include "drivers/thorlabs/thorlabs.hpp"

namespace lightbench::drivers::thorlabs {
namespace {

constexpr Duration sample_time = 3_ms;
constexpr Range<double> sample_counts{1, 10000};

// Flags of the sensor. The PM100D2 and D3 lay them out anew, and say so in the top bit.
constexpr std::uint32_t measures_power = 1;
constexpr std::uint32_t new_layout = 1U << 31;
constexpr std::uint32_t takes_wavelength(std::uint32_t flags) { return flags & ((flags & new_layout) != 0 ? 4 : 32); }

class Pm100 final : public scpi::Instrument, PowerMeter {
public:
    Pm100(const DeviceEntry& entry, Context& context) : Instrument(entry, context, "Thorlabs PM100", "usbtmc") {}

    Parts parts() override {
        Parts parts{.meter = this};
        parts.settings.push_back({"samples", Dimension::number, sample_counts,
                                  [this] { return number("SENS:AVER:COUN?"); },
                                  [this](double to) { return set_samples(to); }, false, Tolerance{0.5}});
        if (band_) {
            parts.settings.push_back({"wavelength", Dimension::length, *band_,
                                      [this] { return wavelength("SENS:CORR:WAV?"); },
                                      [this](double to) { return set_wavelength(to); }, false, Tolerance{(1_nm).si()}});
        }
        return parts;
    }

private:
    Task<> prepare() override {
        const TextLink::Understands six_fields = [](std::string_view reply) { return fields(reply, ',').size() >= 6; };
        const std::string head = co_await link().query_text("SYST:SENS:IDN?", six_fields);
        const auto flags = static_cast<std::uint32_t>(std::llround(decimal(fields(head, ',').at(5)).value_or(0)));
        if ((flags & measures_power) == 0) {
            throw Error(Cause::instrument, "the meter has no power sensor, but: " + fields(head, ',').front(),
                        "Plug one in");
        }
        co_await checked("SENS:POW:UNIT W");
        co_await checked("SENS:POW:RANG:AUTO 1");
        samples_ = co_await number("SENS:AVER:COUN?");
        if (takes_wavelength(flags) == 0) co_return;
        const double low = co_await wavelength("SENS:CORR:WAV? MIN");
        const double high = co_await wavelength("SENS:CORR:WAV? MAX");
        band_ = Range<double>{low, high};
    }

    Task<double> wavelength(std::string query) const {
        const double nanometres = co_await number(std::move(query));
        co_return nanometres / 1e9;
    }

    /// A meter ignores a wavelength that its head does not have, and says nothing.
    Task<> set_wavelength(double metres) const {
        require_within("the wavelength", metres, *band_, Dimension::length);
        co_await checked(fmt::format("SENS:CORR:WAV {:.3f}", metres * 1e9));
        const double held = co_await wavelength("SENS:CORR:WAV?");
        if (std::abs(held - metres) >= 1e-9) {
            throw Error(Cause::out_of_range, "the meter stays at " + format_si(held, Dimension::length),
                        "Choose a wavelength that its head has");
        }
    }

    Task<> set_samples(double count) {
        require_within("the number of samples", count, sample_counts, Dimension::number);
        co_await checked(fmt::format("SENS:AVER:COUN {}", std::lround(count)));
        samples_ = co_await number("SENS:AVER:COUN?");
    }

    Duration readout_time() const override { return (samples_ + 1) * sample_time; }
    Task<Power> measure() override { co_return Power::from_si(co_await number("MEAS:POW?", 2 * readout_time())); }

    std::optional<Range<double>> band_;
    double samples_ = 1;
};

}  // namespace

std::unique_ptr<Device> make_pm100(const DeviceEntry& entry, Context& context) {
    allow_port_keys(entry, {});
    return std::make_unique<Pm100>(entry, context);
}

}  // namespace lightbench::drivers::thorlabs
