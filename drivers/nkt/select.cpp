#include <fmt/format.h>

#include <algorithm>
#include <bitset>
#include <cmath>
#include <utility>

#include "drivers/nkt/module.hpp"
#include "drivers/nkt/nkt.hpp"

namespace lightbench::drivers::nkt {
namespace {

constexpr int rf_driver_type = 0x66;
constexpr int select_type = 0x67;
constexpr int channels = 8;
constexpr double amplitude_steps = 1000;

// Of the RF driver.
constexpr std::uint8_t rf_power_register = 0x30;
constexpr std::uint8_t crystal_register = 0x75;
constexpr std::uint8_t first_wavelength_register = 0x90;
constexpr std::uint8_t first_amplitude_register = 0xB0;
// Of the SELECT.
constexpr std::uint8_t rf_switch_register = 0x34;
constexpr std::array<std::uint8_t, 2> band_registers{0x90, 0xA0};

/// One lab's practice, on each side of a change of crystal. NKT gives no time.
constexpr Duration switch_settling = 250_ms;

class Select final : public LinkedDevice, TunableFilter {
public:
    Select(const DeviceEntry& entry, Context& context)
        : LinkedDevice(entry), link_(interbus_link(entry, context)), one_change_(context.executor) {
        if (const auto crystal = entry.options.find("crystal"))
            only_crystal_ = static_cast<int>(crystal->integer(1, 2));
    }

    Parts parts() override { return {.filter = this}; }

private:
    Task<Identity> identify() override {
        co_await link_->connect();
        for (int pass = 0; pass < 2 && !(rf_ && select_); ++pass) co_await find_modules();
        if (!rf_ || !select_) {
            throw Error(Cause::timeout, fmt::format("no {} answers on {}", rf_ ? "SELECT" : "RF driver", link_->port()),
                        "Check the bus cable from the laser, and that the laser is on");
        }
        co_return co_await select_->identity("SuperK SELECT");
    }

    Task<> find_modules() {
        for (const std::uint8_t address : accessory_addresses) {
            if (rf_ && select_) break;
            const Module module(link_, address);
            const auto type = co_await module.type_if_present();
            if (type == rf_driver_type && !rf_) rf_ = module;
            if (type == select_type && !select_) select_ = module;
        }
    }

    /// A SELECT can have an RF driver for each crystal. Silence is taken for absence after several times the wait for
    /// the driver that is known, since most addresses are empty.
    Task<> find_other_rf_drivers() {
        const Duration began = monotonic_now();
        co_await rf_->type();
        const Duration limit = std::clamp(5 * (monotonic_now() - began), 10_ms, 100_ms);
        std::vector<Module> found;
        // A second pass makes up for a reply that was lost.
        for (int pass = 0; pass < 2; ++pass) {
            for (const std::uint8_t address : accessory_addresses) {
                if (address == rf_->address() || std::ranges::count(found, address, &Module::address) > 0) continue;
                const Module module(link_, address);
                if (co_await module.type_if_present(limit) == rf_driver_type) found.push_back(module);
            }
        }
        other_rf_ = std::move(found);
    }

    Task<> prepare() override {
        if (bands_.empty()) co_await find_other_rf_drivers();
        std::map<int, Range<Length>> bands;
        for (int crystal = 1; crystal <= 2; ++crystal) {
            if (only_crystal_.value_or(crystal) != crystal) continue;
            const auto low = co_await select_->read(band_registers.at(crystal - 1), 4);
            const auto high = co_await select_->read(band_registers.at(crystal - 1) + 1, 4);
            if (high > low) bands[crystal] = {low * 1_pm, high * 1_pm};
        }
        if (bands.empty()) throw Error(Cause::instrument, "the SELECT has no such crystal", "Check 'crystal'");
        bands_ = std::move(bands);
        known_dark_.reset();
    }

    Range<Length> wavelength_range() const override {
        Range<Length> all = bands_.begin()->second;
        for (const auto& [crystal, band] : bands_) all = {std::min(all.low, band.low), std::max(all.high, band.high)};
        return all;
    }
    int most_lines() const override { return channels; }

    /// The first that fits, so that the aperture from which a line leaves never depends on what was lit before.
    int crystal_for(const std::vector<SpectralLine>& lines) const {
        std::string offer;
        for (const auto& [crystal, band] : bands_) {
            const Range<Length> rounded{band.low - 0.5_pm, band.high + 0.5_pm};
            const auto fits = [&](const SpectralLine& line) { return rounded.contains(line.wavelength); };
            if (std::ranges::all_of(lines, fits)) return crystal;
            offer += fmt::format("{}{} to {}", offer.empty() ? "" : ", or ", to_string(band.low), to_string(band.high));
        }
        throw Error(Cause::out_of_range, "no one crystal gives all of these lines", "Choose them from " + offer);
    }

    Task<> set_lines(std::vector<SpectralLine> lines) override {
        lines = lines_to_light(*this, std::move(lines));
        const int crystal = crystal_for(lines);
        const auto turn = co_await one_change_.enter();
        const auto still_wanted = blocked_.watch();
        last_read_.reset();
        bool restore_rf = false;
        if (!lines.empty()) restore_rf = co_await switch_to(crystal);
        // Lines that end go dark first, so that the total never passes both the old and the new.
        for (int channel = channels - 1; channel >= 0; --channel) {
            const bool used = channel < std::ssize(lines);
            if (!used && known_dark_[channel]) continue;
            known_dark_.reset(channel);
            if (used) {
                const auto picometres = std::llround(lines[channel].wavelength / 1_pm);
                co_await rf_->write(first_wavelength_register + channel, picometres, 4);
            }
            const auto steps = used ? std::max(1L, std::lround(lines[channel].amplitude.si() * amplitude_steps)) : 0;
            co_await rf_->write(first_amplitude_register + channel, steps, 2);
        }
        if (restore_rf) co_await set_rf(true, still_wanted);
    }

    /// Leaves RF off if it switches, and says whether it had been on.
    Task<bool> switch_to(int crystal) {
        const int connected = co_await rf_->read(crystal_register, 1);
        if (connected == crystal) co_return false;
        const auto no_route = [&] {
            return Error(Cause::instrument, fmt::format("the RF driver does not reach crystal {}", crystal),
                         "With RF off, connect its cable to the SELECT that has the lowest address");
        };
        const bool was_on = co_await passing();
        co_await set_rf(false, nullptr);
        for (Module& other : other_rf_) {
            if (std::cmp_not_equal(co_await other.read(crystal_register, 1), crystal)) continue;
            std::swap(other, *rf_);
            known_dark_.reset();
            co_return was_on;
        }
        if (connected != 1 && connected != 2) throw no_route();
        co_await sleep_for(switch_settling);
        const auto swapped = co_await select_->read(rf_switch_register, 1);
        co_await select_->write(rf_switch_register, static_cast<int>(swapped == 0), 1);
        co_await sleep_for(switch_settling);
        const int reached = co_await rf_->read(crystal_register, 1);
        if (reached != crystal) throw no_route();
        co_return was_on;
    }

    /// Wavelengths and amplitudes are asked for together, and one reading of the registers serves both.
    Task<std::vector<SpectralLine>> lines() override {
        const std::uint64_t begun_before = readings_begun_;
        co_await sleep_for(0.001_us);
        const auto turn = co_await one_change_.enter();
        if (readings_begun_ != begun_before && last_read_) co_return *last_read_;
        ++readings_begun_;
        last_read_.reset();
        std::vector<SpectralLine> lit;
        for (int channel = 0; channel < channels; ++channel) {
            const auto steps = co_await rf_->read(first_amplitude_register + channel, 2);
            known_dark_[channel] = steps == 0;
            if (steps == 0) continue;
            const auto picometres = co_await rf_->read(first_wavelength_register + channel, 4);
            lit.push_back({Length::from_si(picometres / 1e12), Fraction::from_si(steps / amplitude_steps)});
        }
        last_read_ = lit;
        co_return lit;
    }

    Task<> set_passing(bool passing) override {
        if (!passing) blocked_.issue();
        const auto still_wanted = blocked_.watch();
        // RF must not come on in the middle of a change of crystal.
        Turnstile::Turn turn;
        if (passing) turn = co_await one_change_.enter();
        co_await set_rf(passing, still_wanted);
    }

    /// Every one is tried, even if another fails.
    static Task<> turn_off(std::vector<Module> drivers) {
        std::exception_ptr failure;
        for (const Module& driver : drivers) {
            try {
                co_await driver.write(rf_power_register, 0, 1, Priority::urgent);
            } catch (const Error& error) {
                if (error.cause() == Cause::cancelled) throw;
                if (!failure) failure = std::current_exception();
            }
        }
        if (failure) std::rethrow_exception(failure);
    }

    Task<> set_rf(bool on, std::function<void()> still_wanted) {
        if (!on) still_wanted = nullptr;
        // A copy, since a change of crystal may swap the drivers meanwhile.
        const Module own = *rf_;
        std::vector<Module> unwanted = other_rf_;
        if (!on) unwanted.insert(unwanted.begin(), own);
        co_await turn_off(std::move(unwanted));
        if (on) co_await own.write(rf_power_register, 1, 1, Priority::normal, still_wanted);
        for (const Duration deadline = monotonic_now() + 1_s; monotonic_now() < deadline;) {
            const bool is_on = co_await passing();
            if (is_on == on) co_return;
            if (still_wanted) still_wanted();
            co_await sleep_for(10_ms);
        }
        throw Error(Cause::instrument, on ? "RF power does not come on" : "RF power does not go off",
                    "Check the RF cable between the driver and the SELECT");
    }

    Task<bool> passing() override {
        std::vector<Module> all = other_rf_;
        all.push_back(*rf_);
        for (const Module& driver : all) {
            if (co_await driver.read(rf_power_register, 1) != 0) co_return true;
        }
        co_return false;
    }

    std::shared_ptr<Link> link_;
    Turnstile one_change_;
    Countermand blocked_;
    std::optional<int> only_crystal_;
    std::optional<Module> rf_;      ///< The one that has the lines.
    std::vector<Module> other_rf_;  ///< Kept off.
    std::optional<Module> select_;
    std::map<int, Range<Length>> bands_;
    std::bitset<channels> known_dark_;  ///< At the last reading, which every change is followed by.
    std::uint64_t readings_begun_ = 0;
    std::optional<std::vector<SpectralLine>> last_read_;
};

}  // namespace

std::unique_ptr<Device> make_select(const DeviceEntry& entry, Context& context) {
    allow_port_keys(entry, {"crystal"});
    return std::make_unique<Select>(entry, context);
}

}  // namespace lightbench::drivers::nkt
