#pragma once

#include <map>

#include "common/array.hpp"
#include "common/sensor.hpp"
#include "common/yaml.hpp"
#include "sim/bench/loop.hpp"

namespace lightbench::virtual_bench {

/// What an emulator is plugged into.
struct Wiring {
    Loop& loop;
    double time_factor = 1;  ///< Scales motion and warm-up, but never a watchdog.
    std::function<void(std::string reply)> send;
    std::function<void(std::string_view event, std::string_view detail)> log;
};

/// An instrument, as its bytes show it. It keeps the true state, which only the light path and tests may read.
class Emulator {
public:
    using State = std::map<std::string, double>;  ///< In SI units.

    explicit Emulator(Wiring wiring) : wiring_(std::move(wiring)) {}
    virtual ~Emulator() = default;

    virtual void receive(std::string_view bytes) = 0;
    /// The rate at which it listens; 0 for any.
    virtual int baud() const = 0;
    virtual State state() const = 0;
    /// What an operator or a fault does to it, such as "interlock" and "open".
    virtual void set(const std::string& key, const std::string& value);
    /// It is switched off and on again, and forgets what the host told it.
    virtual void power_cycle();

    /// Of a source, the share of its full power. Of a shutter, 0 or 1.
    virtual double output() const { return 0; }
    /// Those that a filter passes.
    virtual std::vector<SpectralLine> lines() const { return {}; }
    /// Of the load on each axis, in metres or radians.
    virtual std::vector<double> positions() const { return {}; }

    /// Of a projector: 1 for each mirror that is on. Null where it shows nothing. With a `window`, only that many
    /// in the middle.
    virtual std::shared_ptr<const Array2<std::uint8_t>> mirrors(std::optional<Shape> /*window*/) const {
        return nullptr;
    }
    /// For a GPIB adapter: an instrument on its bus, and a reply which that instrument has ready.
    virtual void attach(int address, Emulator& instrument);
    virtual void hold_reply(int /*address*/, const std::string& /*reply*/) {}

protected:
    void send(std::string reply) const { wiring_.send(std::move(reply)); }
    void log(std::string_view event, std::string_view detail = {}) const { wiring_.log(event, detail); }
    /// The host broke one of the instrument's rules.
    void breach(std::string_view rule) const { log("breach", rule); }
    /// Logs a change.
    void note_light(bool lit, std::string_view why);
    const Wiring& wiring() const { return wiring_; }
    /// After an instrument's `time`, which the time factor scales.
    [[nodiscard]] Loop::Handle after(Duration time, std::function<void()> action) const {
        return wiring_.loop.after(time * wiring_.time_factor, std::move(action));
    }

private:
    Wiring wiring_;
    bool lit_ = false;
};

/// Gives the instrument that a value of the file names.
using Instruments = std::function<const Emulator&(const yaml::Node& name)>;

/// Refuses an instrument with another number of axes.
const Emulator& with_axes(std::size_t axes, const yaml::Node& name, const Instruments& instruments);

/// Refuses any key of an instrument's entry but its own `keys` and those that all have.
const yaml::Node& allow_instrument_keys(const yaml::Node& options, std::vector<std::string> keys);

/// The position of `value` among `words`.
std::size_t choose(const std::string& value, const std::vector<std::string>& words);

/// The emulator that the entry's `emulate` key names.
std::unique_ptr<Emulator> make_emulator(const yaml::Node& options, Wiring wiring);

}  // namespace lightbench::virtual_bench
