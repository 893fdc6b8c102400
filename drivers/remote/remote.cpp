#include "drivers/remote/remote.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "drivers/countermand.hpp"
#include "drivers/grey_projector.hpp"
#include "drivers/pattern.hpp"
#include "drivers/ranges.hpp"
#include "drivers/remote/client.hpp"
#include "drivers/remote/description.hpp"
#include "drivers/remote/process.hpp"

namespace lightbench::drivers::remote {
namespace {

/// For a move or a warm-up of which the server gives no estimate.
constexpr Duration unknown_working_time = 120_s;

template <class Message>
Message message_with(const std::string& name) {
    Message message;
    message.set_name(name);
    return message;
}

wire::NamedNumber named_number(const std::string& name, double value) {
    auto message = message_with<wire::NamedNumber>(name);
    message.set_value(value);
    return message;
}

wire::Switch switch_of(bool on) {
    wire::Switch message;
    message.set_on(on);
    return message;
}

double finite(double value, const std::string& what) {
    if (!std::isfinite(value)) throw NoReading(fmt::format("{} reads {}", what, value));
    return value;
}

template <class Q>
class RemoteAxis final : public Axis<Q> {
public:
    RemoteAxis(const Client& client, const Description::Axis& axis)
        : client_(client),
          name_(message_with<wire::Name>(axis.name)),
          travel_{Q::from_si(axis.travel.low), Q::from_si(axis.travel.high)},
          speed_(axis.speed) {}

    Range<Q> travel() const override { return travel_; }
    Duration move_time(Q distance) const override {
        return 1_ms + 1_s * (speed_ > 0 ? abs(distance).si() / speed_ : 0);
    }
    Task<> move_to(Q target) override {
        require_within("the target", target, travel_);
        const auto still_wanted = halted_.watch();
        const auto state = co_await read();
        if (state.needs_homing()) throw Error(Cause::instrument, "the axis is not homed", "Run 'lightbench home'");
        const Q start = Q::from_si(finite(state.position(), "the position"));
        const Duration time = speed_ > 0 ? 2 * move_time(target - start) : unknown_working_time;
        still_wanted();
        co_await client_.as_move(send_move(target, time));
        still_wanted();
    }
    Task<Q> position() override {
        const auto state = co_await read();
        co_return Q::from_si(finite(state.position(), "the position"));
    }
    Task<> halt() override {
        halted_.issue();
        co_await client_.call("halting", &Stub::Halt, name_);
    }
    Task<> home() override {
        const auto still_wanted = halted_.watch();
        co_await client_.as_move(send_home());
        still_wanted();
    }
    Task<bool> homed() override {
        const auto state = co_await read();
        co_return !state.needs_homing();
    }

private:
    Task<> send_move(Q target, Duration time) const {
        co_await client_.call("the move", &Stub::Move, named_number(name_.name(), target.si()), time);
    }
    Task<> send_home() const { co_await client_.call("homing", &Stub::Home, name_, unknown_working_time); }

    /// It waits out a move of any of the device's axes, which has a deadline of its own.
    Task<wire::AxisState> read() const {
        while (true) {
            const Duration began = monotonic_now();
            try {
                co_return co_await client_.call("reading the axis", &Stub::ReadAxis, name_);
            } catch (const Error& error) {
                if (error.cause() != Cause::timeout || !client_.has_moved_since(began)) throw;
            }
        }
    }

    const Client& client_;
    wire::Name name_;
    Range<Q> travel_;
    double speed_;
    Countermand halted_;
};

void require_count(const wire::Numbers& reply, std::size_t count) {
    if (std::cmp_equal(reply.values_size(), count)) return;
    throw Error(Cause::instrument, fmt::format("the measurement has {} values, not {}", reply.values_size(), count),
                "Have the server send what it describes");
}

class RemoteMeter final : public Meter {
public:
    RemoteMeter(const Client& client, const Description::Meter& meter) : client_(client), meter_(meter) {}

    Duration readout_time() const override { return meter_.readout_time; }
    std::vector<Channel> channels() const override {
        return meter_.channels.empty() ? std::vector{channel_of(Dimension::power)} : meter_.channels;
    }
    Task<std::vector<double>> read_channels() override {
        std::vector<double> values;
        if (meter_.channels.empty()) {
            values = {
                (co_await client_.call("the reading", &Stub::Measure, wire::Nothing(), 2 * readout_time())).value()};
        } else {
            const auto reply =
                co_await client_.call("the reading", &Stub::MeasureChannels, wire::Nothing(), 2 * readout_time());
            require_count(reply, meter_.channels.size());
            values.assign(reply.values().begin(), reply.values().end());
        }
        const auto is_absent = [](double value) { return !std::isfinite(value); };
        if (std::ranges::all_of(values, is_absent)) throw NoReading(fmt::format("the meter reads {}", values.front()));
        std::ranges::replace_if(values, is_absent, NAN);
        co_return values;
    }

private:
    const Client& client_;
    const Description::Meter& meter_;
};

class RemoteArray final : public ArrayDetector {
public:
    RemoteArray(const Client& client, const Description::Array& array) : client_(client), array_(array) {}

    Duration readout_time() const override { return array_.readout_time; }
    const ArrayFormat& array_format() const override { return array_.format; }
    Task<Traces> acquire(Duration exposure) override {
        const ArrayFormat& format = array_.format;
        if (format.exposures) require_within("the exposure", exposure, *format.exposures);
        wire::Number seconds;
        seconds.set_value(exposure.si());
        const auto reply = co_await client_.call("the capture", &Stub::Acquire, seconds, exposure + 2 * readout_time());
        require_count(reply, format.channels.size() * format.axis.values.size());
        const auto length = std::ssize(format.axis.values);
        Traces traces;
        for (auto first = reply.values().begin(); first != reply.values().end(); first += length)
            traces.emplace_back(first, first + length);
        co_return traces;
    }

private:
    const Client& client_;
    const Description::Array& array_;
};

class RemoteDevice final : public Device,
                           LightSource,
                           TunableFilter,
                           public Camera,
                           public TriggeredCamera,
                           public Projector,
                           public GreyProjector,
                           public Sequencer,
                           public Restartable {
public:
    RemoteDevice(const DeviceEntry& entry, Context& context) : client_(entry, context), driver_(driver_of(entry)) {}

    Task<Identity> connect() override {
        shown_.reset();
        co_await client_.reconnect();
        const auto described =
            co_await client_.vital(client_.call("describing itself", &Stub::Describe, wire::Nothing()));
        const std::string& name = client_.device();
        if (described.name() != name)
            throw Error(Cause::instrument, client_.address() + " serves no device '" + name + "'", "Check 'device'");
        if (!parts_) {
            description_ = read_description(described);
            require_fitting_driver();
            parts_ = make_parts();
            first_described_ = described.SerializeAsString();
        } else if (described.SerializeAsString() != first_described_) {
            throw Error(Cause::instrument, client_.address() + " now describes a different device",
                        "Serve the same one, or restart the daemon");
        }
        // The name tells two like devices of one server apart, as in the notes on light that may be on.
        const Identity identity{described.model() + (name.empty() ? "" : " (" + name + ")"), described.serial(),
                                described.firmware()};
        co_return identity;
    }
    Parts parts() override { return *parts_; }
    bool lost_its_process() const override { return client_.lost_its_process(); }

private:
    void require_fitting_driver() const {
        const std::string kind = driver_.name.substr(driver_.name.find('-') + 1);
        if (!description_.has(kind))
            throw Error(Cause::instrument, client_.address() + " serves no " + kind, "Check the driver");
        if ((description_.source || description_.has_shutter) && !driver_.gates_light) {
            throw Error(Cause::instrument, client_.address() + " can let light out",
                        "Use the driver remote-source or remote-shutter, so that the guardian watches it");
        }
    }

    Parts make_parts() {
        Parts parts;
        if (description_.source) parts.source = this;
        if (description_.has_shutter) parts.shutter = this;
        if (description_.filter) parts.filter = this;
        if (description_.camera) parts.camera = this;
        if (description_.mirrors) parts.projector = this;
        if (description_.meter) parts.meter = &meter_.emplace(client_, *description_.meter);
        if (description_.array) parts.array = &array_.emplace(client_, *description_.array);
        for (const Description::Axis& axis : description_.axes) parts.axes.push_back(make_axis(axis));
        for (const auto& [setting, writable] : description_.values) parts.settings.push_back(served(setting, writable));
        return parts;
    }

    NamedAxis make_axis(const Description::Axis& axis) {
        const auto keep = [&](const auto& made) {
            axes_.push_back(made);
            return NamedAxis{axis.name, made.get()};
        };
        if (axis.dimension == Dimension::length) return keep(std::make_shared<RemoteAxis<Length>>(client_, axis));
        if (axis.dimension == Dimension::angle) return keep(std::make_shared<RemoteAxis<Angle>>(client_, axis));
        return keep(std::make_shared<RemoteAxis<Voltage>>(client_, axis));
    }

    /// `described` is of `description_`.
    Setting served(const Setting& described, bool writable) const {
        Setting setting = described;
        setting.read = [this, &described] { return read(described.name); };
        if (writable) setting.write = [this, &described](double value) { return write(&described, value); };
        return setting;
    }
    Task<double> read(std::string name) const {
        const auto reply = co_await client_.call("reading " + name, &Stub::Read, message_with<wire::Name>(name));
        co_return finite(reply.value(), name);
    }
    Task<> write(const Setting* setting, double value) const {
        require_within(setting->name, value, setting->range, setting->dimension);
        co_await client_.call("setting " + setting->name, &Stub::Write, named_number(setting->name, value));
    }

    Task<wire::LightState> light() const {
        auto reading = client_.call("reading the light", &Stub::ReadLight, wire::Nothing());
        return wanted_lit_ ? client_.vital(std::move(reading)) : std::move(reading);
    }
    Task<> set_lit(bool on) override {
        wanted_lit_ = on;
        if (!on) turned_off_.issue();
        return on ? turn_on(turned_off_.watch()) : turn_off();
    }
    Task<> turn_on(std::function<void()> still_wanted) {
        co_await client_.call("switching the light", &Stub::SetLit, switch_of(true), unknown_working_time);
        // Calls run side by side, so an off that was asked for later can have reached the server first.
        if (!wanted_lit_) co_await turn_off();
        const bool is_lit = co_await lit();
        still_wanted();
        if (!is_lit) throw disobeyed("the light did not come on");
    }
    Task<> turn_off() {
        co_await client_.vital(client_.call("switching the light", &Stub::SetLit, switch_of(false)));
        const bool is_lit = co_await lit();
        if (is_lit) throw disobeyed("the light did not go off");
    }
    static Error disobeyed(std::string problem) {
        return {Cause::instrument, std::move(problem), "Check the instrument, and the program that serves it"};
    }
    Task<bool> lit() override {
        const auto state = co_await light();
        co_return state.lit();
    }
    Setting power() override { return served(description_.source->power, true); }
    Task<Interlock> interlock() override {
        const auto state = co_await light();
        const Interlock interlock{state.interlock_fault().empty(), state.interlock_fault()};
        co_return interlock;
    }
    Task<> reset_interlock() override {
        co_await client_.call("resetting the interlock", &Stub::ResetInterlock, wire::Nothing());
    }
    Task<bool> arm_watchdog(Duration silence) override {
        if (description_.source && !description_.source->has_watchdog) co_return false;
        wire::Number seconds;
        seconds.set_value(silence.si());
        try {
            co_await client_.call("arming the watchdog", &Stub::ArmWatchdog, seconds);
        } catch (const Unsupported&) {
            // A shutter's description does not say whether it has one.
            if (description_.source) throw;
            co_return false;
        }
        co_return true;
    }
    bool goes_dark_on_command() const override { return !description_.source->needs_shutter; }

    Range<Length> wavelength_range() const override { return description_.filter->wavelengths; }
    Length wavelength_tolerance() const override { return 1_nm; }
    int most_lines() const override { return description_.filter->most_lines; }
    bool can_dim() const override { return description_.filter->can_dim; }
    bool can_block() const override { return description_.filter->can_block; }
    Task<wire::FilterState> filter() const {
        return client_.call("reading the filter", &Stub::ReadFilter, wire::Nothing());
    }
    Task<> set_lines(std::vector<SpectralLine> lines) override {
        wire::Lines request;
        for (const SpectralLine& line : lines_to_light(*this, std::move(lines))) {
            wire::Line& added = *request.add_lines();
            added.set_wavelength(line.wavelength.si());
            added.set_amplitude(line.amplitude.si());
        }
        co_await client_.call("setting the lines", &Stub::SetLines, request);
    }
    Task<std::vector<SpectralLine>> lines() override {
        const auto state = co_await filter();
        std::vector<SpectralLine> lines;
        for (const wire::Line& line : state.lines()) {
            if (line.amplitude() <= 0) continue;
            lines.push_back({Length::from_si(finite(line.wavelength(), "a wavelength")),
                             Fraction::from_si(finite(line.amplitude(), "an amplitude"))});
        }
        co_return lines;
    }
    Task<> set_passing(bool on) override {
        co_await client_.call("switching the filter", &Stub::SetPassing, switch_of(on));
    }
    Task<bool> passing() override {
        const auto state = co_await filter();
        co_return state.passing();
    }

    SensorFormat format() const override { return description_.camera->format; }
    Range<Duration> exposure_range() const override { return description_.camera->exposures; }
    Duration usual_exposure() const override { return std::clamp(10_ms, exposure_range().low, exposure_range().high); }
    Duration readout_time() const override { return description_.camera->readout_time; }
    Task<Frame> capture(Duration exposure) override {
        require_within("the exposure", exposure, exposure_range());
        co_return co_await client_.capture(exposure, format(), readout_time());
    }

    std::vector<std::string> trigger_inputs() const override { return description_.camera->trigger_inputs; }
    Duration recovery_time() const override { return readout_time(); }
    Task<> stream(std::string input, Duration exposure, std::shared_ptr<FrameQueue> frames) override {
        require_within("the exposure", exposure, exposure_range());
        wire::TriggerRequest request;
        request.set_input(input);
        request.set_exposure(exposure.si());
        co_await client_.capture_triggered(request, format(), std::move(frames));
    }

    Shape shape() const override { return *description_.mirrors; }
    Task<> show(std::shared_ptr<const Pattern> pattern) override {
        require_mirror_shape(pattern->shape(), shape());
        const bool is_unchanged = description_.projector_reports_state && shown_ && *shown_ == *pattern;
        if (is_unchanged && co_await showing()) co_return;
        shown_.reset();
        co_await client_.show(pattern);
        shown_ = pattern;
    }
    int levels() const override { return description_.levels; }
    std::shared_ptr<const Pattern> shown() const override { return shown_; }
    Task<bool> showing() override {
        if (description_.projector_reports_state)
            co_return (co_await client_.call("reading the projector", &Stub::ReadProjector, wire::Nothing())).on();
        // All that can be confirmed is that the server is still there.
        co_await client_.call("describing itself", &Stub::Describe, wire::Nothing());
        co_return true;
    }

    std::vector<std::string> trigger_outputs() const override { return description_.sequences.trigger_outputs; }
    std::size_t most_patterns() const override { return description_.sequences.most_patterns; }
    Range<Duration> period_range() const override { return {400_us, 10_s}; }
    Duration load_time(std::span<const PlacedPattern> patterns, bool) const override {
        return 5_ms + (description_.sequences.pattern_time + 0.1_ms) * static_cast<double>(patterns.size());
    }
    Duration show_time(const PlacedPattern&) const override { return 8_ms + description_.sequences.pattern_time; }
    Task<> load(PatternSequence sequence) override {
        shown_.reset();
        // A server that gives no estimate may still be slow.
        const Duration time =
            2 * load_time(sequence.patterns, false) + 100_ms * static_cast<double>(sequence.patterns.size());
        co_await client_.load(std::move(sequence), time);
    }
    Task<> start() override { co_await client_.call("starting the sequence", &Stub::StartSequence, wire::Nothing()); }
    Task<> finish() override { co_await client_.call("ending the sequence", &Stub::FinishSequence, wire::Nothing()); }

    Client client_;
    Driver driver_;
    Description description_;
    std::string first_described_;
    std::optional<Parts> parts_;
    std::optional<RemoteMeter> meter_;
    std::optional<RemoteArray> array_;
    std::vector<std::shared_ptr<void>> axes_;
    std::shared_ptr<const Pattern> shown_;
    Countermand turned_off_;
    bool wanted_lit_ = false;
};

}  // namespace

std::unique_ptr<Device> make_device(const DeviceEntry& entry, Context& context) {
    entry.allow_keys({"address", "command", "start_timeout", "device", "token_file", "certificate", "timeout"});
    return std::make_unique<RemoteDevice>(entry, context);
}

}  // namespace lightbench::drivers::remote
