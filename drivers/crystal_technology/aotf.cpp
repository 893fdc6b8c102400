#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "drivers/crystal_technology/aotf_codec.hpp"
#include "drivers/crystal_technology/crystal_technology.hpp"
#include "drivers/transport/text_link.hpp"

namespace lightbench::drivers::crystal_technology {
namespace {

constexpr int full_scale = 16383;
/// The lowest of the published best amplitudes. Past its best, a crystal only heats.
constexpr int usual_full_amplitude = 3000;
constexpr int coefficient_count = 5;

Protocol protocol() {
    return {.name = "Crystal Technology",
            .line = {38400},
            .take_message = take_reply,
            .fence = "boardid serial\r",
            .answers_fence = [](std::string_view reply) { return serial_number(reply).has_value(); }};
}

/// Megahertz as a polynomial in nanometres.
struct TuningCurve {
    std::vector<double> coefficients;
    Range<Length> band;

    double megahertz(Length wavelength) const {
        return std::accumulate(coefficients.rbegin(), coefficients.rend(), 0.0,
                               [&](double sum, double coefficient) { return sum * (wavelength / 1_nm) + coefficient; });
    }

    /// No value outside the band.
    std::optional<Length> wavelength(double frequency) const {
        Range<Length> around{band.low - 1_pm, band.high + 1_pm};
        if (frequency > megahertz(around.low) || frequency < megahertz(around.high)) return std::nullopt;
        while (around.high - around.low > 0.01_pm) {
            const Length middle = (around.low + around.high) / 2;
            (megahertz(middle) > frequency ? around.low : around.high) = middle;
        }
        return Length::from_si(std::round(around.low / 1_pm) / 1e12);
    }

    void check(Cause cause) const {
        double last = 200;
        for (int step = 0; step <= 200; ++step) {
            const double frequency = megahertz(band.low + (band.high - band.low) * (step / 200.0));
            if (frequency >= last || frequency <= 0) {
                throw Error(cause, "the tuning curve does not fall steadily between 200 MHz and 0 over the band",
                            "Give this crystal's 'band', and its 'tuning' coefficients from the constant upwards");
            }
            last = frequency;
        }
    }
};

/// It has no RF switch, so it is blocked by zeroing the amplitudes, which the driver keeps meanwhile.
class Aotf final : public LinkedDevice, TunableFilter {
public:
    Aotf(const DeviceEntry& entry, Context& context)
        : LinkedDevice(entry), link_(entry, context, protocol(), "\r"), one_change_(context.executor) {
        const yaml::Node& options = entry.options;
        const auto ends = options["band"].items(2);
        curve_.band = {ends[0].as<Length>(), ends[1].as<Length>()};
        if (curve_.band.low < 100_nm || curve_.band.high <= curve_.band.low || curve_.band.high > 20_um) {
            options["band"].fail("this is not a band of light",
                                 "Give the shortest and longest wavelength, as in [400 nm, 700 nm]");
        }
        if (const auto tuning = options.find("tuning")) {
            for (const yaml::Node& item : tuning->items()) curve_.coefficients.push_back(item.as<double>());
            tuning->blame([&] { curve_.check(Cause::bad_input); });
        }
        if (const auto given = options.find("full_amplitude"))
            full_amplitude_ = static_cast<int>(given->integer(1, full_scale));
        if (const auto given = options.find("channels")) channels_ = static_cast<int>(given->integer(1, 8));
    }

    Parts parts() override { return {.filter = this}; }

private:
    Task<Identity> identify() override {
        co_await link_.connect();
        Identity identity{"Crystal Technology AOTF controller"};
        identity.serial = co_await link_.query("boardid serial", serial_number);
        const std::string version = co_await output_of("boardid version");
        const auto revision = version.find("Revision");
        if (revision != std::string::npos) identity.firmware = fields(version.substr(revision), '\r').front();
        const auto fitted = whole_number(word_after(version, "Architecture FX0-"));
        if (fitted > 0) channels_ = std::min(channels_, *fitted);
        co_return identity;
    }

    Task<> prepare() override {
        if (curve_.coefficients.empty()) {
            TuningCurve stored = curve_;
            for (int index = 0; index < coefficient_count; ++index) {
                const double coefficient =
                    co_await ask(fmt::format("calibration tuning {}", index), tuning_coefficient);
                stored.coefficients.push_back(coefficient);
            }
            stored.check(Cause::instrument);
            curve_ = stored;
        }
        // A unit can be set to restore its amplitudes at power-on, and the next commands would let that light out.
        if (!passing_) co_await say("dds amplitude * 0");
        co_await say("daughter enable");
        // Each of the two kinds of modulation card ignores the other's command. The gain is kept in EEPROM.
        co_await say(fmt::format("modulation dac * {}", full_scale));
        for (int channel = 0; channel < channels_; ++channel) {
            const auto reply = co_await if_answered(300_ms, output_of(fmt::format("modulation gain {}", channel)));
            if (!reply) break;
            if (channel_value(*reply).value_or(255) != 255)
                co_await say(fmt::format("modulation gain {} 255", channel));
        }
    }

    Task<std::string> say(std::string command) const {
        const TextLink::Understands echoed = [command](std::string_view reply) { return echoes(reply, command); };
        return exchange(std::move(command), echoed);
    }
    /// The output comes with the echo, or as the next message.
    Task<std::string> output_of(std::string query) const {
        const TextLink::Understands has_output = [query, echoed = false](std::string_view reply) mutable {
            if (!echoes(reply, query)) return echoed;
            echoed = true;
            return reply.find_first_not_of("\r\n ", query.size()) != std::string_view::npos;
        };
        return exchange(std::move(query), has_output);
    }
    Task<std::string> exchange(std::string command, TextLink::Understands understands) const {
        std::string reply = co_await link_.query_text(std::move(command), std::move(understands));
        if (reply.find("Invalid") != std::string::npos) {
            throw Error(Cause::instrument, fmt::format("the controller answered {:?}", reply), "Check 'channels'");
        }
        co_return reply;
    }
    template <class T>
    Task<T> ask(std::string command, std::optional<T> (*parse)(std::string_view)) const {
        const std::string reply = co_await output_of(std::move(command));
        const auto value = parse(reply);
        if (!value) throw Error(Cause::instrument, fmt::format("the reply {:?} is not understood", reply));
        co_return *value;
    }
    Task<int> amplitude(int channel) const { return ask(fmt::format("dds amplitude {}", channel), channel_value); }

    Range<Length> wavelength_range() const override { return curve_.band; }
    int most_lines() const override { return channels_; }

    Task<> set_lines(std::vector<SpectralLine> lines) override {
        lines = lines_to_light(*this, std::move(lines));
        const auto turn = co_await one_change_.enter();
        co_await say("dds amplitude * 0");
        amplitudes_.clear();
        for (const SpectralLine& line : lines) {
            co_await say(fmt::format("dds frequency {} {:.6f}", amplitudes_.size(), curve_.megahertz(line.wavelength)));
            amplitudes_.push_back(std::max(1, static_cast<int>(std::lround(line.amplitude.si() * full_amplitude_))));
        }
        if (passing_) co_await raise_amplitudes();
    }

    Task<> raise_amplitudes() const {
        for (std::size_t channel = 0; channel < amplitudes_.size(); ++channel) {
            co_await say(fmt::format("dds amplitude {} {}", channel, amplitudes_[channel]));
        }
    }

    Task<std::vector<SpectralLine>> lines() override {
        const auto turn = co_await one_change_.enter();
        std::vector<SpectralLine> lines;
        for (int channel = 0; channel < channels_; ++channel) {
            int steps = channel < std::ssize(amplitudes_) ? amplitudes_[channel] : 0;
            if (passing_) steps = co_await amplitude(channel);
            if (steps == 0) continue;
            const double megahertz = co_await ask(fmt::format("dds frequency {}", channel), frequency);
            const auto wavelength = curve_.wavelength(megahertz);
            // A controller that has been off has forgotten its lines.
            if (!wavelength && !passing_) continue;
            if (!wavelength) {
                throw Error(Cause::instrument,
                            fmt::format("channel {} runs at {:.3f} MHz, outside the band", channel, megahertz),
                            "Set the lines again");
            }
            lines.push_back({*wavelength, Fraction::from_si(static_cast<double>(steps) / full_amplitude_)});
        }
        co_return lines;
    }

    Task<> set_passing(bool passing) override {
        const auto turn = co_await one_change_.enter();
        passing_ = passing;
        if (passing) co_return co_await raise_amplitudes();
        co_await say("dds amplitude * 0");
    }

    Task<bool> passing() override {
        const auto turn = co_await one_change_.enter();
        for (int channel = 0; channel < channels_; ++channel) {
            const int steps = co_await amplitude(channel);
            if (steps > 0) co_return true;
        }
        co_return passing_&& amplitudes_.empty();
    }

    TextLink link_;
    Turnstile one_change_;
    TuningCurve curve_;
    int full_amplitude_ = usual_full_amplitude;
    int channels_ = 8;
    std::vector<int> amplitudes_;
    bool passing_ = false;
};

}  // namespace

std::unique_ptr<Device> make_aotf(const DeviceEntry& entry, Context& context) {
    allow_port_keys(entry, {"band", "tuning", "full_amplitude", "channels"});
    return std::make_unique<Aotf>(entry, context);
}

}  // namespace lightbench::drivers::crystal_technology
