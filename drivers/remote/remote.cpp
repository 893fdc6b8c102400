#include "drivers/remote/remote.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "drivers/remote/client.hpp"
#include "drivers/transport/port.hpp"

namespace lightbench::drivers::remote {
namespace {

/// For a move or a warm-up of which the server gives no estimate.
constexpr Duration unknown_working_time = 120_s;
constexpr std::uint32_t longest_side = 16384;

Error misdescribed(const std::string& how) {
    return {Cause::instrument, "the server describes " + how, "Correct its description"};
}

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
    if (!std::isfinite(value)) throw Error(Cause::instrument, fmt::format("{} reads {}", what, value));
    return value;
}

Range<double> range_of(bool given, const wire::Range& range, Range<double> otherwise = unbounded) {
    if (!given) return otherwise;
    if (!(range.low() <= range.high())) throw misdescribed("a range whose low end is above its high end");
    return {range.low(), range.high()};
}

template <class Q>
Range<Q> typed(Range<double> range) {
    return {Q::from_si(range.low), Q::from_si(range.high)};
}

Dimension si_dimension(const std::string& unit) {
    const Dimension dimension = unit.empty()  ? Dimension::number
                                : unit == "1" ? Dimension::fraction
                                              : dimension_of(unit);
    if (si_unit(dimension) != unit) throw misdescribed("a value in " + unit + ", which is not an SI unit");
    return dimension;
}

Shape shape_of(std::uint32_t rows, std::uint32_t columns) {
    if (std::min(rows, columns) == 0 || std::max(rows, columns) > longest_side) {
        throw misdescribed(fmt::format("{} x {} pixels", rows, columns));
    }
    return {static_cast<int>(rows), static_cast<int>(columns)};
}

template <class Q>
class RemoteAxis final : public Axis<Q> {
public:
    RemoteAxis(const Client& client, const wire::Axis& axis)
        : client_(client),
          name_(message_with<wire::Name>(axis.name())),
          travel_(typed<Q>(range_of(axis.has_travel(), axis.travel()))),
          speed_(axis.speed()) {}

    Range<Q> travel() const override { return travel_; }
    Duration move_time(Q distance) const override {
        return 1_ms + 1_s * (speed_ > 0 ? abs(distance).si() / speed_ : 0);
    }
    Task<> move_to(Q target) override {
        require_within("the target", target, travel_);
        const auto still_wanted = halted_.watch();
        const auto state = co_await read();
        if (state.needs_homing()) throw Error(Cause::instrument, "the axis is not homed", "Run 'lightbench home'");
        const Duration time = speed_ > 0 ? 2 * move_time(target - Q::from_si(state.position())) : unknown_working_time;
        still_wanted();
        co_await client_.call("the move", &Stub::Move, named_number(name_.name(), target.si()), time);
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
    Task<> home() override { co_await client_.call("homing", &Stub::Home, name_, unknown_working_time); }
    Task<bool> homed() override {
        const auto state = co_await read();
        co_return !state.needs_homing();
    }

private:
    Task<wire::AxisState> read() const { return client_.call("reading the axis", &Stub::ReadAxis, name_); }

    const Client& client_;
    wire::Name name_;
    Range<Q> travel_;
    double speed_;
    Countermand halted_;
};

class RemoteMeter final : public PowerMeter {
public:
    RemoteMeter(const Client& client, Duration readout_time) : client_(client), readout_time_(readout_time) {}

    Duration readout_time() const override { return readout_time_; }
    Task<Power> measure() override {
        const auto reply = co_await client_.call("the reading", &Stub::Measure, wire::Nothing(), 2 * readout_time_);
        co_return Power::from_si(finite(reply.value(), "the meter"));
    }

private:
    const Client& client_;
    Duration readout_time_;
};

class RemoteDevice final : public Device, LightSource, TunableFilter, Camera, Projector {
public:
    RemoteDevice(const DeviceEntry& entry, const Context& context)
        : client_(entry, context), driver_(driver_of(entry)) {}

    Task<Identity> connect() override {
        client_.reconnect();
        const auto described = co_await client_.call("describing itself", &Stub::Describe, wire::Nothing());
        if (!parts_) {
            description_ = described;
            parts_ = parts_described();
        } else if (described.SerializeAsString() != description_.SerializeAsString()) {
            throw Error(Cause::instrument, client_.address() + " now describes a different device",
                        "Serve the same one, or restart the daemon");
        }
        const Identity identity{described.model(), described.serial(), described.firmware()};
        co_return identity;
    }
    Parts parts() override { return *parts_; }

private:
    Parts parts_described() {
        const wire::Description& device = description_;
        const std::map<std::string, bool> has{{"axis", device.axes_size() > 0},      {"camera", device.has_camera()},
                                              {"filter", device.has_filter()},       {"meter", device.has_meter()},
                                              {"projector", device.has_projector()}, {"shutter", device.has_shutter()},
                                              {"source", device.has_source()}};
        const std::string kind = driver_.name.substr(driver_.name.find('-') + 1);
        if (!has.at(kind)) throw Error(Cause::instrument, client_.address() + " serves no " + kind, "Check the driver");
        if (device.has_source() && device.has_shutter()) throw misdescribed("both a source and a shutter");
        if ((device.has_source() || device.has_shutter()) && !driver_.gates_light) {
            throw Error(Cause::instrument, client_.address() + " can let light out",
                        "Use the driver remote-source or remote-shutter, so that the guardian watches it");
        }

        Parts parts;
        if (device.has_source()) parts.source = this;
        if (device.has_shutter()) parts.shutter = this;
        if (device.has_filter()) parts.filter = this;
        if (device.has_camera()) parts.camera = this;
        if (device.has_projector()) parts.projector = this;
        if (device.has_meter()) parts.meter = &meter_.emplace(client_, device.meter().readout_time() * 1_s);
        for (const wire::Axis& axis : device.axes()) parts.axes.push_back(make_axis(axis));
        for (const wire::Setting& given : device.settings()) {
            Setting& made = parts.settings.emplace_back(
                setting(given.name(), si_dimension(given.unit()), range_of(given.has_range(), given.range())));
            made.is_switch = given.is_switch();
            if (!given.writable()) made.write = nullptr;
        }
        // These throw now, rather than in the middle of a run.
        if (parts.source != nullptr) power();
        if (parts.filter != nullptr) wavelength_range();
        if (parts.camera != nullptr) format();
        if (parts.projector != nullptr) shape();
        return parts;
    }

    NamedAxis make_axis(const wire::Axis& axis) {
        const auto keep = [&](const auto& made) {
            axes_.push_back(made);
            return NamedAxis{axis.name(), made.get()};
        };
        if (axis.unit() == "m") return keep(std::make_shared<RemoteAxis<Length>>(client_, axis));
        if (axis.unit() == "rad") return keep(std::make_shared<RemoteAxis<Angle>>(client_, axis));
        if (axis.unit() == "V") return keep(std::make_shared<RemoteAxis<Voltage>>(client_, axis));
        throw misdescribed("an axis in \"" + axis.unit() + "\", not in m, rad or V");
    }

    Setting setting(const std::string& name, Dimension dimension, Range<double> range) {
        return {name, dimension, range, [this, name] { return read(name); },
                [=, this](double value) { return write(name, value, range, dimension); }};
    }
    Task<double> read(std::string name) const {
        const auto reply = co_await client_.call("reading " + name, &Stub::Read, message_with<wire::Name>(name));
        co_return finite(reply.value(), name);
    }
    Task<> write(std::string name, double value, Range<double> range, Dimension dimension) const {
        require_within(name, value, range, dimension);
        co_await client_.call("setting " + name, &Stub::Write, named_number(name, value));
    }

    Task<wire::LightState> light() const {
        return client_.call("reading the light", &Stub::ReadLight, wire::Nothing());
    }
    Task<> set_lit(bool on) override {
        if (!on) turned_off_.issue();
        const auto still_wanted = turned_off_.watch();
        const Duration warm_up = on ? unknown_working_time : 0_s;
        co_await client_.call("switching the light", &Stub::SetLit, switch_of(on), warm_up);
        const bool is_lit = co_await lit();
        if (on) still_wanted();
        if (is_lit != on) {
            throw Error(Cause::instrument, on ? "the light did not come on" : "the light did not go off",
                        "Check the instrument, and the program that serves it");
        }
    }
    Task<bool> lit() override {
        const auto state = co_await light();
        co_return state.lit();
    }
    Setting power() override {
        const wire::Source& source = description_.source();
        if (source.power_unit() != "W" && source.power_unit() != "1")
            throw misdescribed("a power that is not in W or 1");
        const Range<double> widest{0, source.power_unit() == "W" ? unbounded.high : 1};
        return setting("power", si_dimension(source.power_unit()),
                       range_of(source.has_power(), source.power(), widest));
    }
    Task<Interlock> interlock() override {
        const auto state = co_await light();
        const Interlock interlock{state.interlock_fault().empty(), state.interlock_fault()};
        co_return interlock;
    }
    Task<> reset_interlock() override {
        co_await client_.call("resetting the interlock", &Stub::ResetInterlock, wire::Nothing());
    }
    Task<bool> arm_watchdog(Duration silence) override {
        if (!description_.source().has_watchdog()) co_return false;
        wire::Number seconds;
        seconds.set_value(silence.si());
        co_await client_.call("arming the watchdog", &Stub::ArmWatchdog, seconds);
        co_return true;
    }
    bool goes_dark_on_command() const override { return !description_.source().needs_shutter(); }

    Range<Length> wavelength_range() const override {
        const wire::Filter& filter = description_.filter();
        return typed<Length>(range_of(filter.has_wavelength(), filter.wavelength(), {0, unbounded.high}));
    }
    int most_lines() const override {
        return static_cast<int>(std::clamp(description_.filter().most_lines(), 1U, 1024U));
    }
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

    SensorFormat format() const override {
        const wire::Camera& camera = description_.camera();
        if (camera.bits() < 1 || camera.bits() > 16) throw misdescribed(fmt::format("{} bits a pixel", camera.bits()));
        if (!Range<double>{1e-8, 1e-2}.contains(camera.pitch()))
            throw misdescribed("a pixel pitch that is not in metres");
        return {shape_of(camera.rows(), camera.columns()),
                camera.mosaic().empty() ? Mosaic::mono : parse_mosaic(camera.mosaic()),
                static_cast<int>(camera.bits()),
                Length::from_si(camera.pitch()),
                static_cast<int>(camera.top()),
                static_cast<int>(camera.left())};
    }
    Range<Duration> exposure_range() const override {
        return typed<Duration>(
            range_of(description_.camera().has_exposure(), description_.camera().exposure(), {0, 3600}));
    }
    Duration usual_exposure() const override { return std::clamp(10_ms, exposure_range().low, exposure_range().high); }
    Duration readout_time() const override { return description_.camera().readout_time() * 1_s; }
    Task<Frame> capture(Duration exposure) override {
        require_within("the exposure", exposure, exposure_range());
        co_return co_await client_.capture(exposure, format(), readout_time());
    }

    Shape shape() const override {
        return shape_of(description_.projector().rows(), description_.projector().columns());
    }
    Task<> show(std::shared_ptr<const Pattern> pattern) override {
        if (pattern->shape() != shape()) {
            throw Error(Cause::bad_input,
                        fmt::format("the pattern has {} x {} pixels", pattern->rows(), pattern->columns()),
                        fmt::format("The projector shows {} x {}", shape().rows, shape().columns));
        }
        co_await client_.show(std::move(pattern));
    }

    Client client_;
    Driver driver_;
    wire::Description description_;
    std::optional<Parts> parts_;
    std::optional<RemoteMeter> meter_;
    std::vector<std::shared_ptr<void>> axes_;
    Countermand turned_off_;
};

}  // namespace

std::unique_ptr<Device> make_device(const DeviceEntry& entry, Context& context) {
    entry.allow_keys({"address", "token_file", "certificate", "timeout"});
    return std::make_unique<RemoteDevice>(entry, context);
}

}  // namespace lightbench::drivers::remote
