#include "daemon/bench/catalog.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/grid.hpp"
#include "daemon/bench/experiment.hpp"
#include "daemon/bench/read_back.hpp"

namespace lightbench::daemon {
namespace {

using Role = Parameter::Role;

/// How far a read-back is from a selector's value, as a share of what is allowed. An axis stops a few counts off, and
/// a correction moves it much further.
double deviation(const Parameter& selector, const Parameter& parameter, const Value& found, const Value& wanted) {
    const auto* position = std::get_if<double>(&found);
    if (position == nullptr || parameter.role != Role::axis)
        return parameter.format(found) == parameter.format(wanted) ? 0 : HUGE_VAL;
    static const auto corrected = with_those_of_experiments({}, &ExperimentKind::corrected_selectors);
    const bool is_corrected = std::ranges::count(corrected, selector.name) > 0;
    const Length reach = is_corrected ? 150_um : 1_um;
    return std::abs(*position - std::get<double>(wanted) - (is_corrected ? parameter.shift : 0)) /
           (parameter.dimension == Dimension::angle ? (0.1_deg).si() : reach.si());
}

Task<Value> read_selector(const Parameter& selector) {
    Settings found;
    Value nearest;
    double least = HUGE_VAL;
    for (std::size_t index = 0; index < selector.options.size(); ++index) {
        const Parameter::Option& option = selector.options[index];
        bool matches = option.instruction.empty();
        double sum = 0;
        for (const auto& [parameter, value] : option.settings) {
            matches = matches && parameter->read;
            if (!matches) break;
            if (find_value(found, parameter) == nullptr) {
                Value present = co_await read_reconnecting(*parameter);
                found.push_back({parameter, std::move(present)});
            }
            const double share = deviation(selector, *parameter, *find_value(found, parameter), value);
            matches = share <= 1;
            sum += share;
        }
        if (!matches || sum >= least) continue;
        nearest = selector.choices[index];
        least = sum;
    }
    co_return nearest;
}

/// The emission with which a shutter opens and closes, if its entry says `follows`.
const Parameter* followed_by(const Catalog& catalog, const Instrument& shutter) {
    const auto source = shutter.options().find("follows");
    return source ? &catalog.at(source->text() + ".emission", *source) : nullptr;
}

void check_following(const Catalog& catalog, const Instrument& instrument) {
    if (followed_by(catalog, instrument) == nullptr || instrument.parts().shutter != nullptr) return;
    instrument.options()["follows"].fail("only a shutter can follow a source", "Remove it");
}

/// The value that a range of a `grid` gives its axis at one step.
Assignment at_step(const Parameter& axis, const yaml::Node& range, std::int64_t step) {
    const Value position =
        range["from"].si(axis.dimension) + range["step"].difference(axis.dimension) * static_cast<double>(step);
    range.blame([&] { axis.check(position); });
    return {&axis, position};
}

}  // namespace

void require_plain_name(const std::string& name, const yaml::Node& node) {
    const auto plain = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_' || letter == '-'; };
    if (name.empty() || name.size() > 64 || !std::ranges::all_of(name, plain)) {
        node.fail(fmt::format("'{}' cannot be a name", name), "Use up to 64 letters, digits, '_' and '-'");
    }
}

Catalog::Catalog(const Instruments& instruments, const std::optional<yaml::Node>& selectors) {
    for (const auto& instrument : instruments) {
        for (Parameter& parameter : parameters_of(*instrument)) add(std::move(parameter));
    }
    for (const auto& instrument : instruments) check_following(*this, *instrument);
    add({.name = "operator", .role = Role::prompt, .numeric = false});
    if (!selectors) return;
    for (const auto& [name, node] : selectors->entries()) {
        add(parse_selector(name, node));
        Parameter& selector = parameters_.back();
        selector.read = [&selector] { return read_selector(selector); };
    }
}

void Catalog::add(Parameter parameter) {
    parameter.index = parameters_.size();
    parameters_.push_back(std::move(parameter));
}

Parameter Catalog::parse_selector(const std::string& name, const yaml::Node& node) const {
    require_plain_name(name, node);
    const auto keys = with_those_of_experiments({"set", "grid", "operator"}, &ExperimentKind::choice_keys);
    Parameter selector{.name = name, .role = Role::selector, .numeric = false};
    for (const auto& [choice, entry] : node.entries()) {
        entry.allow_keys(keys);
        Parameter::Option option{.instruction = entry.get<std::string>("operator", "")};
        if (const auto settings = entry.find("set")) option.settings = parse_settings(*settings);
        for (const Assignment& assignment : option.settings) {
            if (assignment.parameter->instrument != nullptr && assignment.parameter->role != Role::gate) continue;
            entry.fail("a selector cannot set " + assignment.parameter->name, "Set it in the plan");
        }
        const auto grid = entry.find("grid");
        const auto ranges = grid ? grid->entries() : decltype(grid->entries())();
        for (GridPoint& point : grid_points(choice, entry)) {
            selector.choices.push_back(std::move(point.name));
            Settings& settings = selector.options.emplace_back(option).settings;
            for (auto step = point.steps.begin(); const auto& [along, range] : ranges)
                assign(settings, at_step(axis(along, range), range, *step++));
        }
    }
    if (selector.choices.empty()) node.fail("the selector '" + name + "' has no choices", "Add one, or remove it");
    return selector;
}

std::vector<std::string> Catalog::names() const {
    std::vector<std::string> names;
    names.reserve(parameters_.size());
    for (const Parameter& parameter : parameters_) names.push_back(parameter.name);
    return names;
}

const Parameter* Catalog::find(std::string_view name) const {
    const auto found = std::ranges::find(parameters_, name, &Parameter::name);
    return found == parameters_.end() ? nullptr : &*found;
}

const Parameter* Catalog::find(const Instrument* instrument, Role role) const {
    const auto found = std::ranges::find_if(parameters_, [&](const Parameter& parameter) {
        return parameter.instrument == instrument && parameter.role == role;
    });
    return found == parameters_.end() ? nullptr : &*found;
}

const Parameter& Catalog::at(std::string_view name) const {
    if (const Parameter* found = find(name)) return *found;
    throw Error(Cause::not_found, fmt::format("the bench has no parameter '{}'", name), suggest(name, names()));
}

const Parameter& Catalog::at(std::string_view name, const yaml::Node& node) const {
    return *node.blame([&] { return &at(name); });
}

const Parameter& Catalog::axis(std::string_view name, const yaml::Node& node) const {
    const Parameter& found = at(name, node);
    if (found.role != Role::axis) node.fail(found.name + " is not an axis", "Name a stage's or a rotator's");
    return found;
}

const Parameter& Catalog::linear_axis(const yaml::Node& name) const {
    const Parameter& found = at(name.text(), name);
    if (found.role != Role::axis || found.dimension != Dimension::length)
        name.fail(found.name + " is not a linear axis", "Name one");
    return found;
}

Settings Catalog::parse_settings(const yaml::Node& node) const {
    Settings settings;
    for (const auto& [name, value] : node.entries()) {
        const Parameter& parameter = at(name, value);
        settings.push_back({&parameter, parameter.parse(value)});
    }
    return settings;
}

Settings Catalog::expanded(Settings settings) const {
    for (std::size_t index = 0; index < settings.size(); ++index) {
        const Parameter& parameter = *settings[index].parameter;
        if (parameter.role == Role::selector) {
            for (const Assignment& implied : parameter.option(settings[index].value).settings) {
                if (find_value(settings, implied.parameter) != nullptr) {
                    throw Error(Cause::bad_input,
                                fmt::format("{} is set by '{}' and by something else too", implied.parameter->name,
                                            parameter.name),
                                "Keep one of them");
                }
                settings.push_back(implied);
            }
        } else if (parameter.role == Role::gate) {
            for (const Parameter& shutter : parameters_) {
                if (shutter.role != Role::gate || followed_by(*this, *shutter.instrument) != &parameter) continue;
                if (find_value(settings, &shutter) == nullptr) settings.push_back({&shutter, settings[index].value});
            }
        } else if (parameter.role == Role::wavelength) {
            const Parameter* output = find(parameter.instrument, Role::passing);
            if (output != nullptr && find_value(settings, output) == nullptr) settings.push_back({output, on});
            const Value* amplitudes = find_value(settings, find(parameter.instrument, Role::amplitude));
            const std::size_t count = amplitudes != nullptr ? numbers_in(*amplitudes).size() : 1;
            if (count != 1 && count != numbers_in(settings[index].value).size()) {
                throw Error(Cause::bad_input,
                            fmt::format("{} has {} amplitudes for {}", parameter.instrument->name(), count,
                                        parameter.format(settings[index].value)),
                            "Give one amplitude for all lines, or one for each");
            }
        }
    }
    return settings;
}

}  // namespace lightbench::daemon
