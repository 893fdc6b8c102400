#include "daemon/analysis/signal.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <set>

namespace lightbench::daemon {
namespace {

using store::Role;

/// Hot pixels clip in any frame.
constexpr double most_clipped_of_a_frame = 0.001;
constexpr std::size_t most_darks = 1024;

std::string detector_of(const std::string& name, const RunLayout& layout) {
    std::string device = name.substr(0, name.find('.'));
    const store::Column* column = layout.find(name);
    if (layout.cameras.contains(device) || column == nullptr || !column->derived) return device;
    const auto sources = layout.sources.find(column->name);
    const bool has_one_source = sources != layout.sources.end() && sources->second.size() == 1;
    return has_one_source && !layout.keeping_dark.contains(column->name) ? detector_of(sources->second[0], layout) : "";
}

/// A meter follows the light's wavelength, and a source that monitors itself is off in the dark.
bool bears_on_dark(std::string_view parameter, const std::string& detector) {
    return parameter.starts_with(detector + ".") && parameter != detector + ".wavelength" &&
           parameter != detector + ".emission";
}

bool is_level(const std::string& name, const RunLayout& layout) {
    const std::string device = name.substr(0, name.find('.'));
    return layout.cameras.contains(device) && (name == device + ".mean" || name == device + ".peak");
}

/// A reading of light whose dark is still in the formula `name`. Empty if there is none.
std::string reading_with_dark(const std::string& name, const RunLayout& layout) {
    if (!layout.keeping_dark.contains(name)) return "";
    constexpr std::array of_light{Dimension::power, Dimension::voltage, Dimension::current, Dimension::counts,
                                  Dimension::count_rate};
    for (const std::string& source : layout.sources.at(name)) {
        const store::Column* column = layout.find(source);
        const bool is_reading = column != nullptr && !column->derived && layout.find(source, Role::asked) == nullptr;
        if (is_level(source, layout) || (is_reading && std::ranges::count(of_light, column->dimension) > 0))
            return source;
        if (std::string deeper = reading_with_dark(source, layout); !deeper.empty()) return deeper;
    }
    return "";
}

/// Adds `name`, and all that it is computed from.
void add_sources(const std::string& name, const RunLayout& layout, std::set<std::string>& names) {
    if (!names.insert(name).second) return;
    const auto sources = layout.sources.find(name);
    if (sources == layout.sources.end()) return;
    for (const std::string& source : sources->second) add_sources(source, layout, names);
}

std::map<std::string, double> clipping_limits(const std::string& result, const RunLayout& layout) {
    std::set<std::string> names;
    add_sources(result, layout, names);
    std::map<std::string, double> limits;
    for (const std::string& name : names) {
        const std::string family = name.substr(0, name.find('.'));
        const std::string clipped = family + ".clipped";
        if (name == clipped || layout.find(clipped) == nullptr) continue;
        if (is_level(name, layout)) limits[clipped] = most_clipped_of_a_frame;
        if (!layout.cameras.contains(family)) limits[clipped] = 0;
    }
    return limits;
}

}  // namespace

Conditions::Conditions(const RunLayout& layout, std::function<bool(const store::Column&)> matters)
    : matters_(std::move(matters)) {
    if (!layout.axes.empty()) std::ranges::copy_if(layout.columns, std::back_inserter(columns_.emplace()), matters_);
}

Conditions::Values Conditions::of(const Observation& observation) const {
    Values values;
    if (columns_) {
        for (const store::Column& column : *columns_) values[column.name] = observation.cell(column.name, column.role);
        return values;
    }
    for (auto& [column, cell] : observation.values()) {
        if (matters_(column)) values[column.name] = std::move(cell);
    }
    return values;
}

std::string Conditions::differences(const Values& one, const Values& other) {
    Values differing;
    std::ranges::set_symmetric_difference(one, other, std::inserter(differing, differing.end()), std::less());
    std::vector<std::string> names;
    for (const auto& entry : differing) names.push_back(entry.first);
    return fmt::format("{}", fmt::join(names, " and "));
}

Signal::Signal(const yaml::Node& name, const RunLayout& layout) : column_(layout.result(name.text(), name)) {
    column_.name = name.text();
    if (const std::string reading = reading_with_dark(column_.name, layout); layout.has_darks && !reading.empty()) {
        name.fail(fmt::format("{} is a formula of {}, so its dark cannot be subtracted", column_.name, reading),
                  fmt::format("Add a result 'net: {{less_dark: {}}}', and use that in the formula", reading));
    }
    detector_ = detector_of(column_.name, layout);
    is_per_pass_ = layout.per_pass.contains(column_.name);
    const bool is_of_levels = is_level(column_.name, layout);
    // A frame of floats, such as watts, need not grow with the exposure.
    is_counts_ = (is_of_levels && !layout.cameras.at(detector_).floats) ||
                 (column_.dimension == Dimension::counts && !detector_.empty());
    most_clipped_ = clipping_limits(column_.name, layout);
    // Whatever else is computed from frames has had the dark taken off already.
    needs_dark_ =
        layout.has_darks && (is_of_levels || !column_.derived) && layout.find(column_.name, Role::asked) == nullptr;
    settings_ = Conditions(layout, [detector = detector_](const store::Column& other) {
        // An automatic exposure is known only from its read-back.
        const Role role = other.name == detector + ".exposure" ? Role::result : Role::asked;
        return other.role == role && bears_on_dark(other.name, detector);
    });
}

bool Signal::has_dark_for_each(std::string_view parameter) const {
    return needs_dark_ && bears_on_dark(parameter, detector_);
}

Signal::Reading Signal::read(const Observation& observation) const {
    Reading reading{.error = observation.number(column_.name + "_error"),
                    .exposure = observation.number(detector_ + ".exposure"),
                    .settings = settings_.of(observation)};
    const bool clips = std::ranges::any_of(
        most_clipped_, [&](const auto& limit) { return observation.number(limit.first).value_or(0) > limit.second; });
    if (clips) return reading;
    if (const std::vector<double>* values = observation.array(column_.name)) {
        if (column_.axis && values->size() == column_.axis->values.size()) reading.values = *values;
    } else if (const auto value = observation.number(column_.name); value && !column_.axis) {
        reading.values = {*value};
    }
    return reading;
}

void Signal::remember_dark(const Observation& observation) {
    Reading reading = read(observation);
    if (!needs_dark_) return;
    if (darks_.size() >= most_darks) darks_.clear();
    Dark& dark = darks_[reading.settings];
    if (reading.values.size() == 1 && dark.latest.values.size() == 1) {
        ++dark.changes;
        dark.squared_changes += std::pow(reading.values[0] - dark.latest.values[0], 2);
    }
    latest_settings_ = reading.settings;
    dark.latest = std::move(reading);
}

void Signal::recall_darks(store::Reader& reader, store::RunId run) {
    store::Columns columns;
    for (const auto& [point, kind] : reader.cells(run, "kind", Role::about)) {
        if (kind == store::Cell(std::string(name_of(PointKind::dark))))
            remember_dark({columns, reader.points(run, point, point + 1, 1, store::Arrays::read), 0});
    }
}

const Signal::Dark* Signal::dark_for(const Reading& reading) const {
    if (!needs_dark_) return nullptr;
    if (darks_.empty()) throw Error(Cause::bad_input, "no dark point came before it");
    const auto found = darks_.find(reading.settings);
    if (found == darks_.end()) {
        throw Error(
            Cause::bad_input,
            "its dark point was taken at another " + Conditions::differences(reading.settings, latest_settings_),
            "Hold that still, or take a dark point at each of its values");
    }
    if (found->second.latest.values.empty()) throw Error(Cause::instrument, "its dark point has no " + column_.name);
    return &found->second;
}

std::vector<double> Signal::less_dark(const Reading& reading) const {
    if (reading.values.empty()) throw Error(Cause::instrument, column_.name + " is absent or clipped");
    std::vector<double> values = reading.values;
    if (const Dark* dark = dark_for(reading))
        std::ranges::transform(values, dark->latest.values, values.begin(), std::minus());
    return values;
}

}  // namespace lightbench::daemon
