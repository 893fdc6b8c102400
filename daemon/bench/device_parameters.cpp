// Turns each kind of device into named parameters.
#include <algorithm>
#include <cmath>

#include "daemon/bench/parameter.hpp"
#include "daemon/bench/projector_field.hpp"
#include "drivers/motor.hpp"
#include "drivers/supervised_axis.hpp"

namespace lightbench::daemon {
namespace {

using Role = Parameter::Role;

template <class Q>
Task<Value> as_value(Instrument& instrument, Task<Q> reading) {
    const Q value = co_await instrument.call(std::move(reading));
    if constexpr (std::is_same_v<Q, bool>) {
        co_return value ? on : off;
    } else if constexpr (std::is_same_v<Q, double>) {
        co_return value;
    } else {
        co_return value.si();
    }
}

Task<bool> is_nonzero(Task<double> reading) {
    const double value = co_await std::move(reading);
    co_return value != 0;
}

Task<Value> known(Value value) { co_return value; }
Task<> nothing() { co_return; }

Parameter switch_parameter(std::string name, Role role) {
    return {.name = std::move(name), .role = role, .numeric = false, .choices = {"off", "on"}};
}

Role role_of(const drivers::Setting& setting, const drivers::Parts& parts) {
    for (const drivers::NamedAxis& named : parts.axes) {
        const auto* motor = std::visit([](auto* axis) { return dynamic_cast<drivers::Motor*>(axis); }, named.axis);
        if (motor != nullptr && motor->speed_name() == setting.name) return Role::speed;
    }
    if (parts.camera != nullptr && setting.name == "gain") return Role::gain;
    const bool tunes = setting.name == "wavelength" && setting.dimension == Dimension::length && setting.write;
    const bool reads_watts = parts.meter != nullptr && std::ranges::count(parts.meter->channels(), Dimension::power,
                                                                          &drivers::Channel::dimension) > 0;
    return reads_watts && tunes ? Role::meter_wavelength : Role::plain;
}

/// For a setting whose driver cannot know.
drivers::Tolerance usual_tolerance(const drivers::Setting& setting) {
    const double span = setting.range.high - setting.range.low;
    const double step = std::isfinite(span) ? span / 1000 : 0;
    // A hundredth of room temperature would be 3 K.
    if (setting.dimension == Dimension::temperature) return {std::max(step, 0.1)};
    return {step, 0.01};
}

Parameter from_setting(Instrument& instrument, const drivers::Setting& setting, Role role) {
    Parameter parameter =
        setting.is_switch
            ? switch_parameter(setting.name, role)
            : Parameter{.name = setting.name, .role = role, .dimension = setting.dimension, .range = setting.range};
    parameter.tolerance = setting.tolerance.value_or(usual_tolerance(setting));
    if (setting.read) {
        parameter.read = [&instrument, setting] {
            return setting.is_switch ? as_value(instrument, is_nonzero(setting.read()))
                                     : as_value(instrument, setting.read());
        };
    }
    if (setting.write) {
        parameter.write = [&instrument, setting](const Value& value) {
            return instrument.call(setting.write(setting.is_switch ? (value == on ? 1 : 0) : std::get<double>(value)));
        };
    }
    return parameter;
}

/// For an axis whose driver cannot know: a thousandth of its travel, but no more than a coarse stage would need.
double usual_tolerance(drivers::Range<double> travel, Dimension dimension) {
    const double most = dimension == Dimension::length  ? (10_um).si()
                        : dimension == Dimension::angle ? (0.2_deg).si()
                                                        : (1_V).si();
    return std::min((travel.high - travel.low) / 1000, most);
}

/// What the entry's `key` gives the axis `name`: by its name, or by itself where the device has one axis.
std::optional<yaml::Node> given_for_axis(const Instrument& instrument, std::string_view key, const std::string& name) {
    auto given = instrument.options().find(key);
    if (!given || (given->is_scalar() && instrument.parts().axes.size() == 1)) return given;
    std::vector<std::string> names;
    for (const drivers::NamedAxis& axis : instrument.parts().axes) names.push_back(axis.name);
    return given->allow_keys(names).find(name);
}

template <class Q>
drivers::Supervision supervision_of(const Instrument& instrument, const std::string& name,
                                    const drivers::Axis<Q>& axis) {
    drivers::Supervision supervision;
    if (const auto offset = given_for_axis(instrument, "offset", name))
        supervision.offset = offset->difference(Q::dimension);
    if (instrument.is_ideal()) return supervision;
    double leeway = axis.tolerance()
                        ? axis.tolerance()->si()
                        : drivers::usual_leeway({axis.travel().low.si(), axis.travel().high.si()}, Q::dimension);
    if (const auto tolerances = instrument.options().find("tolerance"); tolerances && tolerances->find(name))
        leeway = std::max(leeway, (*tolerances)[name].difference(Q::dimension));
    if (const auto given = given_for_axis(instrument, "leeway", name)) {
        leeway = given->difference(Q::dimension);
        if (leeway <= 0) given->fail("the leeway is not above zero", "Give how far a move may stray");
    }
    supervision.leeway = leeway;
    return supervision;
}

template <class Q>
Parameter from_axis(Instrument& instrument, const std::string& name, drivers::Axis<Q>& drivers_axis) {
    const auto owned = drivers::supervised(drivers_axis, supervision_of(instrument, name, drivers_axis));
    drivers::Axis<Q>& axis = *owned;
    const drivers::Range<double> travel{axis.travel().low.si(), axis.travel().high.si()};
    Parameter parameter{
        .name = name,
        .role = Role::axis,
        .dimension = Q::dimension,
        .range = travel,
        .read = [&instrument, owned] { return as_value(instrument, owned->position()); },
        .write = [&](const Value& to) { return instrument.call(axis.move_to(Q::from_si(std::get<double>(to)))); },
        .motion = {.time = [&](double distance) { return axis.move_time(Q::from_si(distance)); },
                   .halt = [&] { return instrument.call(axis.halt()); },
                   .home = [&] { return instrument.call(axis.home()); },
                   .homed = [&] { return instrument.call(axis.homed()); },
                   .travel = travel,
                   .motor = dynamic_cast<drivers::Motor*>(&axis)}};
    parameter.tolerance = {axis.tolerance().value_or(Q::from_si(usual_tolerance(travel, Q::dimension))).si()};
    const auto [low, high] = axis.travel();
    if (axis.turning_point(high, low) != low || axis.turning_point(low, high) != high) {
        parameter.motion.turning_point = [&axis](double from, double to) {
            return axis.turning_point(Q::from_si(from), Q::from_si(to)).si();
        };
    }
    return parameter;
}

Parameter from_gate(Instrument& instrument, std::string name, drivers::LightGate& gate) {
    Parameter parameter = switch_parameter(std::move(name), Role::gate);
    parameter.read = [&] { return as_value(instrument, gate.lit()); };
    parameter.write = [&](const Value& value) { return instrument.call(gate.set_lit(value == on)); };
    return parameter;
}

/// The wavelengths or the amplitudes of the lines that are lit.
Value part_of(const std::vector<SpectralLine>& lines, Role part) {
    std::vector<double> numbers;
    numbers.reserve(lines.size());
    for (const auto& line : lines) {
        if (line.amplitude > 0_percent)
            numbers.push_back(part == Role::wavelength ? line.wavelength.si() : line.amplitude.si());
    }
    if (part == Role::amplitude && !numbers.empty() && std::ranges::min(numbers) == std::ranges::max(numbers))
        numbers.resize(1);
    return value_of(numbers);
}

Task<Value> read_lines(Instrument& instrument, Role part) {
    co_return part_of(co_await instrument.call(instrument.parts().filter->lines()), part);
}

std::vector<SpectralLine> asked_lines(const Instrument& instrument) {
    std::vector<SpectralLine> lines;
    const std::vector<double>& amplitudes = instrument.amplitudes;
    for (const double wavelength : instrument.wavelengths) {
        // One amplitude serves every line. Otherwise a line without one stays dark until both lists have been set.
        const std::size_t index = amplitudes.size() == 1 ? 0 : lines.size();
        lines.push_back(
            {Length::from_si(wavelength), Fraction::from_si(index < amplitudes.size() ? amplitudes[index] : 0)});
    }
    return lines;
}

Task<> write_lines(Instrument& instrument, Role part, Value value) {
    (part == Role::wavelength ? instrument.wavelengths : instrument.amplitudes) = numbers_in(value);
    if (instrument.wavelengths.empty())
        instrument.wavelengths = numbers_in(co_await read_lines(instrument, Role::wavelength));
    const std::vector<SpectralLine> lines = asked_lines(instrument);
    if (!lines.empty()) co_await instrument.call(instrument.parts().filter->set_lines(lines));
}

void add_filter(std::vector<Parameter>& parameters, Instrument& instrument, drivers::TunableFilter& filter) {
    const auto add = [&](std::string name, Role role, Dimension dimension, drivers::Range<double> range,
                         double tolerance) {
        parameters.push_back(
            {.name = std::move(name),
             .role = role,
             .dimension = dimension,
             .range = range,
             .most_values = static_cast<std::size_t>(filter.most_lines()),
             .read = [&instrument, role] { return read_lines(instrument, role); },
             .write = [&instrument, role](Value to) { return write_lines(instrument, role, std::move(to)); },
             .tolerance = {tolerance},
             .should_read = [&instrument, role] { return part_of(asked_lines(instrument), role); }});
    };
    const auto band = filter.wavelength_range();
    add("wavelength", Role::wavelength, Dimension::length, {band.low.si(), band.high.si()},
        filter.wavelength_tolerance().si());
    instrument.amplitudes = {1};
    // A tunable laser has its power and its emission instead.
    if (instrument.parts().source != nullptr) return;
    if (filter.can_dim()) add("amplitude", Role::amplitude, Dimension::fraction, {0, 1}, (0.5_percent).si());
    if (!filter.can_block()) return;
    Parameter& output = parameters.emplace_back(switch_parameter("output", Role::passing));
    output.read = [&] { return as_value(instrument, filter.passing()); };
    output.write = [&](const Value& value) { return instrument.call(filter.set_passing(value == on)); };
}

Parameter from_exposures(Instrument& instrument, drivers::Range<Duration> exposures, bool may_be_automatic) {
    return {.name = "exposure",
            .role = Role::exposure,
            .dimension = Dimension::time,
            .range = {exposures.low.si(), exposures.high.si()},
            .choices = may_be_automatic ? std::vector<std::string>{"auto"} : std::vector<std::string>(),
            .read = [&] { return known(instrument.exposure ? Value(instrument.exposure->si()) : Value("auto")); },
            .write =
                [&](const Value& value) {
                    const auto* time = std::get_if<double>(&value);
                    instrument.exposure = time != nullptr ? std::optional(Duration::from_si(*time)) : std::nullopt;
                    return nothing();
                }};
}

Task<Value> read_channel(Instrument& instrument, std::size_t channel) {
    const double value = (co_await instrument.call(instrument.parts().meter->read_channels()))[channel];
    if (std::isnan(value)) throw drivers::NoReading(instrument.name() + ": it has no value");
    co_return value;
}

void add_meter(std::vector<Parameter>& parameters, Instrument& instrument, const drivers::Meter& meter) {
    for (std::size_t index = 0; const auto& [name, dimension] : meter.channels()) {
        const auto read = [&instrument, channel = index++] { return read_channel(instrument, channel); };
        parameters.push_back({.name = name, .role = Role::reading, .dimension = dimension, .read = read});
    }
}

void narrow(Parameter& parameter, const yaml::Node& limits) {
    std::optional<yaml::Node> low;
    std::optional<yaml::Node> high;
    if (limits.is_list()) {
        low = limits.items(2)[0];
        high = limits.items(2)[1];
    } else {
        low = limits.allow_keys({"min", "max"}).find("min");
        high = limits.find("max");
    }
    if (low) parameter.range.low = std::max(parameter.range.low, low->si(parameter.dimension));
    if (high) parameter.range.high = std::min(parameter.range.high, high->si(parameter.dimension));
    if (parameter.range.low > parameter.range.high) {
        limits.fail("these limits leave " + parameter.name + " no value",
                    "Give the lower one first, within the device's own");
    }
    if (parameter.role == Role::amplitude) parameter.instrument->amplitudes = {parameter.range.high};
}

void apply_entry(std::vector<Parameter>& parameters, const yaml::Node& options) {
    const auto settle = options.get("settle", 0_s);
    if (settle < 0_s) options["settle"].fail("settle is negative", "Give a time of zero or more");
    std::vector<std::string> limitable;
    for (Parameter& parameter : parameters) {
        parameter.settle = settle;
        if (parameter.numeric && parameter.write) limitable.push_back(parameter.name);
    }
    const auto for_each_in = [&](std::string_view key, void (*apply)(Parameter&, const yaml::Node&)) {
        const auto given = options.find(key);
        if (!given) return;
        for (const auto& [name, node] : given->allow_keys(limitable).entries())
            apply(*std::ranges::find(parameters, name, &Parameter::name), node);
    };
    for_each_in("limits", narrow);
    for_each_in("tolerance", [](Parameter& parameter, const yaml::Node& node) {
        parameter.tolerance = {node.difference(parameter.dimension)};
        if (parameter.tolerance.absolute < 0) node.fail("the tolerance is negative", "Give zero or more");
    });
}

}  // namespace

std::vector<Parameter> parameters_of(Instrument& instrument) {
    const drivers::Parts& parts = instrument.parts();
    std::vector<Parameter> parameters;
    if (parts.source != nullptr) {
        parameters.push_back(from_setting(instrument, parts.source->power(), Role::source_power));
        parameters.push_back(from_gate(instrument, "emission", *parts.source));
    }
    if (parts.shutter != nullptr) parameters.push_back(from_gate(instrument, "open", *parts.shutter));
    if (parts.filter != nullptr) add_filter(parameters, instrument, *parts.filter);
    for (const char* key : {"offset", "leeway"}) {
        if (const auto given = instrument.options().find(key); given && parts.axes.empty())
            given->fail(instrument.name() + " has no axis", "Remove it");
    }
    for (const drivers::NamedAxis& named : parts.axes) {
        parameters.push_back(
            std::visit([&](auto* axis) { return from_axis(instrument, named.name, *axis); }, named.axis));
    }
    // The search for an exposure needs a full scale.
    if (const drivers::Camera* camera = parts.camera)
        parameters.push_back(from_exposures(instrument, camera->exposure_range(), !camera->format().floats));
    if (const auto exposures = parts.array != nullptr ? parts.array->array_format().exposures : std::nullopt)
        parameters.push_back(from_exposures(instrument, *exposures, false));
    if (parts.meter != nullptr) add_meter(parameters, instrument, *parts.meter);
    const auto field = ProjectorField::of(instrument);
    if (parts.projector != nullptr) {
        const auto show = [&, field](const Value& value) {
            const auto& pattern = std::get<Picture>(value).pattern;
            const bool is_small = field && pattern->shape() == field->pixels;
            return instrument.call(parts.projector->show(is_small ? field->on_mirrors(*pattern) : pattern));
        };
        parameters.push_back({.name = "pattern", .role = Role::picture, .numeric = false, .write = show});
    }
    for (const drivers::Setting& setting : parts.settings)
        parameters.push_back(from_setting(instrument, setting, role_of(setting, parts)));

    for (Parameter& parameter : parameters) parameter.instrument = &instrument;
    apply_entry(parameters, instrument.options());
    for (Parameter& parameter : parameters) {
        parameter.name = instrument.name() + "." + parameter.name;
        if (parameter.role != Role::exposure) continue;
        instrument.exposure_limits = {Duration::from_si(parameter.range.low), Duration::from_si(parameter.range.high)};
        instrument.exposure =
            std::clamp(*instrument.exposure, instrument.exposure_limits.low, instrument.exposure_limits.high);
    }
    return parameters;
}

}  // namespace lightbench::daemon
