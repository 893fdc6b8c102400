#include "drivers/remote/description.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "drivers/camera/framing.hpp"
#include "drivers/grey_projector.hpp"
#include "drivers/ranges.hpp"
#include "lightbench/v1/device.pb.h"

namespace lightbench::drivers::remote {
namespace {

namespace wire = v1::device;

Error misdescribed(const std::string& how) {
    return {Cause::instrument, "the server describes " + how, "Correct its description"};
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

double not_negative(double value, const std::string& what) {
    if (!std::isfinite(value) || value < 0) throw misdescribed(fmt::format("{} of {}", what, value));
    return value;
}

Dimension si_dimension(const std::string& unit) {
    const Unit named = Unit::named(unit);
    if (named.to_si(0) != 0 || std::abs(named.to_si(1) - 1) > 1e-12)
        throw misdescribed("a value in " + unit + ", which is not an SI unit");
    return named.dimension;
}

Shape shape_of(std::uint32_t rows, std::uint32_t columns) {
    if (std::min(rows, columns) == 0 || std::max(rows, columns) > camera::longest_side)
        throw misdescribed(fmt::format("{} x {} pixels", rows, columns));
    return {static_cast<int>(rows), static_cast<int>(columns)};
}

Description::Source source_of(const wire::Source& source) {
    const std::string& unit = source.power_unit();
    if (unit != "W" && unit != "1") throw misdescribed("a power that is not in W or 1");
    const Range<double> widest{0, unit == "W" ? unbounded.high : 1};
    return {{"power", si_dimension(unit), range_of(source.has_power(), source.power(), widest)},
            source.has_watchdog(),
            source.needs_shutter()};
}

Description::Filter filter_of(const wire::Filter& filter) {
    return {typed<Length>(range_of(filter.has_wavelength(), filter.wavelength(), {0, unbounded.high})),
            static_cast<int>(std::clamp(filter.most_lines(), 1U, 1024U)), !filter.cannot_dim(), !filter.cannot_block()};
}

Description::Camera camera_of(const wire::Camera& given) {
    if (given.has_float_unit() ? given.bits() != 0 : given.bits() < 1 || given.bits() > 16)
        throw misdescribed(fmt::format("{} bits a pixel", given.bits()));
    if (!Range<double>{1e-8, 1e-2}.contains(given.pitch())) throw misdescribed("a pixel pitch that is not in metres");
    if (std::max(given.top(), given.left()) > camera::longest_side)
        throw misdescribed(fmt::format("a frame from row {}, column {}", given.top(), given.left()));
    SensorFormat format{
        shape_of(given.rows(), given.columns()), given.mosaic().empty() ? Mosaic::mono : parse_mosaic(given.mosaic()),
        static_cast<int>(given.bits()),          Length::from_si(given.pitch()),
        static_cast<int>(given.top()),           static_cast<int>(given.left())};
    if (given.has_float_unit()) format.floats = si_dimension(given.float_unit());
    return {format,
            typed<Duration>(range_of(given.has_exposure(), given.exposure(), {0, 3600})),
            1_s * not_negative(given.readout_time(), "a readout time"),
            {given.trigger_inputs().begin(), given.trigger_inputs().end()}};
}

Description::Sequences sequences_of(const wire::Projector& given) {
    if (given.trigger_outputs_size() > 0 && given.most_patterns() == 0)
        throw misdescribed("a projector that has trigger outputs, and holds no patterns");
    return {{given.trigger_outputs().begin(), given.trigger_outputs().end()},
            given.most_patterns(),
            1_s * not_negative(given.pattern_time(), "a pattern's time")};
}

int levels_in(const wire::Projector& given) {
    if (given.levels() == 1 || given.levels() > most_levels)
        throw misdescribed(fmt::format("a projector with {} levels, and not 2 to {}", given.levels(), most_levels));
    if (given.levels() > 0 && given.trigger_outputs_size() > 0)
        throw misdescribed("a projector that has both grey levels and trigger outputs");
    return static_cast<int>(given.levels());
}

Channel channel_in(const wire::Channel& given) {
    Channel channel = channel_of(si_dimension(given.unit()));
    if (!given.name().empty()) channel.name = given.name();
    require_plain_name(channel.name);
    return channel;
}

template <class Detector>
std::vector<Channel> channels_of(const Detector& given) {
    std::vector<Channel> channels;
    for (const wire::Channel& channel : given.channels()) channels.push_back(channel_in(channel));
    return channels;
}

Description::Array array_of(const wire::ArrayDetector& given) {
    const auto [name, dimension] = channel_in(given.axis());
    ArrayFormat format{{name, dimension, {given.places().begin(), given.places().end()}}, channels_of(given)};
    const std::vector<double>& places = format.axis.values;
    if (format.channels.empty()) throw misdescribed("an array detector with no channel");
    if (places.empty() || places.size() > longest_array)
        throw misdescribed(fmt::format("a {} axis of {} values", name, places.size()));
    const auto keeps_to = [&](auto order) {
        return std::ranges::adjacent_find(places, std::not_fn(order)) == places.end();
    };
    if (!std::isfinite(places.front() - places.back()) || !(keeps_to(std::less()) || keeps_to(std::greater())))
        throw misdescribed(fmt::format("a {} axis that does not rise or fall throughout", name));
    if (given.has_exposure()) {
        format.exposures = typed<Duration>(range_of(true, given.exposure()));
        not_negative(given.exposure().low(), "an exposure");
        format.usual_exposure = std::clamp(10_ms, format.exposures->low, format.exposures->high);
    }
    return {format, 1_s * not_negative(given.readout_time(), "a readout time")};
}

Description::Axis axis_of(const wire::Axis& axis) {
    if (axis.unit() != "m" && axis.unit() != "rad" && axis.unit() != "V")
        throw misdescribed("an axis in \"" + axis.unit() + "\", not in m, rad or V");
    return {axis.name(), dimension_of(axis.unit()), range_of(axis.has_travel(), axis.travel()),
            not_negative(axis.speed(), "a speed")};
}

Description::Value value_of(const wire::Setting& given) {
    return {{.name = given.name(),
             .dimension = si_dimension(given.unit()),
             .range = range_of(given.has_range(), given.range()),
             .is_switch = given.is_switch()},
            given.writable()};
}

}  // namespace

bool Description::has(const std::string& kind) const {
    const std::map<std::string, bool> parts{
        {"axis", !axes.empty()},
        {"camera", camera.has_value()},
        {"device", true},
        {"filter", filter.has_value()},
        {"meter", meter.has_value()},
        {"projector", mirrors.has_value()},
        {"shutter", has_shutter},
        {"source", source.has_value()},
        {"spectrometer", array && array->format.axis.dimension == Dimension::length},
        {"trace", array.has_value()}};
    return parts.at(kind);
}

Description read_description(const wire::Description& given) {
    if (given.has_source() && given.has_shutter()) throw misdescribed("both a source and a shutter");
    if (given.has_camera() && given.has_array()) throw misdescribed("both a camera and an array detector");
    Description read{.has_shutter = given.has_shutter()};
    if (given.has_source()) read.source = source_of(given.source());
    if (given.has_filter()) read.filter = filter_of(given.filter());
    if (given.has_camera()) read.camera = camera_of(given.camera());
    if (given.has_meter())
        read.meter = {channels_of(given.meter()), 1_s * not_negative(given.meter().readout_time(), "a readout time")};
    if (given.has_array()) read.array = array_of(given.array());
    if (given.has_projector()) read.mirrors = shape_of(given.projector().rows(), given.projector().columns());
    read.projector_reports_state = given.projector().reports_state();
    read.levels = levels_in(given.projector());
    read.sequences = sequences_of(given.projector());
    for (const wire::Axis& axis : given.axes()) read.axes.push_back(axis_of(axis));
    for (const wire::Setting& setting : given.settings()) read.values.push_back(value_of(setting));
    return read;
}

}  // namespace lightbench::drivers::remote
