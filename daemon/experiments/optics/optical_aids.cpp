// The parts of a bench's `optics` that only calibration uses: stages to trim, and instruments that watch the light.
#include <fmt/format.h>

#include <algorithm>

#include "calibration/adjustments.hpp"
#include "calibration/model.hpp"
#include "daemon/experiments/optics/optical_path.hpp"

namespace lightbench::daemon {
namespace {

const Parameter& parameter_in(const yaml::Node& node, const Catalog& catalog, Dimension dimension, bool is_axis) {
    const Parameter& parameter = catalog.at(node.text(), node);
    if (parameter.dimension != dimension || !parameter.read || (is_axis && parameter.role != Parameter::Role::axis)) {
        node.fail(parameter.name + " cannot serve here",
                  fmt::format("Name {} in {}", is_axis ? "an axis" : "a reading", si_unit(dimension)));
    }
    return parameter;
}

bool always_sets(const Parameter* selector, const Parameter& axis) {
    return selector != nullptr && std::ranges::all_of(selector->options, [&](const Parameter::Option& option) {
               return find_value(option.settings, &axis) != nullptr;
           });
}

void move_by(Settings& settings, const Parameter& axis, Length correction) {
    const Value position = std::get<double>(*find_value(settings, &axis)) + correction.si();
    try {
        axis.check(position);
    } catch (const Error& error) {
        throw error.about("with its calibrated correction");
    }
    assign(settings, {&axis, position});
}

}  // namespace

void OpticalPath::read_stages(const yaml::Node& node, const Catalog& catalog) {
    node.allow_keys({"x", "y", "z", "sensor", "approach"});
    stage_approach = node.get("approach", 0_um);
    for (std::size_t stage = 0; stage < stages.size(); ++stage) {
        const auto name = node.find(calibration::stage_names[stage]);
        if (!name) continue;
        const Parameter& axis = parameter_in(*name, catalog, Dimension::length, true);
        const bool sideways = stage < calibration::slide_z;
        stage_selectors[stage] = always_sets(object, axis)                   ? object
                                 : !sideways && always_sets(direction, axis) ? direction
                                                                             : nullptr;
        if (stage_selectors[stage] == nullptr) {
            name->fail(axis.name + " has no position for calibration to correct",
                       sideways ? "Set it in every choice of 'object'"
                                : "Set it in every choice of 'object' or of 'direction'");
        }
        stages[stage] = &axis;
        optics.stages[stage] = axis.name;
        conditions["stages"] +=
            fmt::format("{}: {} ({}) ", calibration::stage_names[stage], axis.name, axis.instrument->identity().serial);
    }
    if (stages[calibration::slide_x] == nullptr || stages[calibration::slide_y] == nullptr)
        node.fail("'stages' needs both x and y", "Name the slide's axes");
    for (const std::string& choice : object->choices) {
        const auto position = [&](calibration::Stage stage) {
            return Length::from_si(std::get<double>(*find_value(object->option(choice).settings, stages[stage])));
        };
        optics.slide_positions[choice] = {position(calibration::slide_x), position(calibration::slide_y)};
    }
}

void OpticalPath::read_wafer(const yaml::Node& node, const Catalog& catalog) {
    node.allow_keys({"x", "y", "z"});
    if (device == nullptr) node.fail("a wafer needs the selector 'device'", "Add it, with a choice for each copy");
    for (const char* key : {"x", "y", "z"}) {
        if (wafer_stages.size() == 2 && !node.find(key)) break;
        const Parameter& axis = parameter_in(node[key], catalog, Dimension::length, true);
        wafer_stages.push_back(&axis);
        optics.wafer.stages.push_back(axis.name);
        conditions["wafer"] += fmt::format("{}: {} ({}) ", key, axis.name, axis.instrument->identity().serial);
        for (std::size_t index = 0; index < device->choices.size(); ++index) {
            const std::string& copy = device->choices[index];
            if (copy == "out") continue;
            const Value* position = find_value(device->options[index].settings, &axis);
            if (position == nullptr)
                node[key].fail(fmt::format("the copy '{}' does not set {}", copy, axis.name), "Set it in every copy");
            optics.wafer.positions[copy].push_back(Length::from_si(std::get<double>(*position)));
        }
    }
}

Settings OpticalPath::read_insertion(const yaml::Node& node, const Catalog& catalog) const {
    Settings settings = node.blame([&] { return catalog.expanded(catalog.parse_settings(node)); });
    const Settings usual = node.blame([&] { return catalog.expanded(calibration_settings); });
    for (const Assignment& setting : settings) {
        const auto sets_it = [&](const Parameter* selector) { return always_sets(selector, *setting.parameter); };
        if (find_value(usual, setting.parameter) != nullptr ||
            std::ranges::any_of(std::array{object, direction, device}, sets_it))
            continue;
        node.fail("nothing takes this out of the beam again",
                  fmt::format("Give {} its usual value in 'optics.calibration.set'", setting.parameter->name));
    }
    return settings;
}

void OpticalPath::read_line_filters(const yaml::Node& node, const Catalog& catalog) {
    if (wavelength == nullptr || optics.meter.empty())
        node.fail("line filters need a tunable filter and a meter", "Name both, as 'filter' and 'meter'");
    optics.tuning_range = {Length::from_si(wavelength->range.low), Length::from_si(wavelength->range.high)};
    for (const yaml::Node& entry : node.items()) {
        entry.allow_keys({"wavelength", "set"});
        wavelength->parse(entry["wavelength"]);
        const auto settings = entry.find("set");
        line_filter_settings.push_back(settings ? read_insertion(*settings, catalog) : Settings());
        optics.line_filters.push_back({entry["wavelength"].as<Length>(), line_filter_settings.back().empty()});
    }
}

void OpticalPath::read_aids(const yaml::Node& node, const Catalog& catalog) {
    conditions.insert({{"stages", ""}, {"polarizer.serial", ""}});
    if (const auto found = node.find("stages")) read_stages(*found, catalog);
    if (const auto found = node.find("find_reach")) {
        // Each further field adds a ring of places to look.
        const Length most = 20 * calibration::field_width(optics);
        optics.find_reach = found->as<Length>();
        if (*optics.find_reach <= Length() || *optics.find_reach > most)
            found->fail("the reach is out of range", "Give a length of up to " + to_string(most));
    }
    if (const auto found = node.find("wafer")) read_wafer(*found, catalog);
    if (const auto found = node.find("polarizer")) {
        const Parameter& axis = parameter_in(*found, catalog, Dimension::angle, true);
        optics.polarizer = axis.name;
        const auto [lowest, highest] = axis.free_range();
        optics.polarizer_range = {Angle::from_si(lowest), Angle::from_si(highest)};
        conditions["polarizer.serial"] = axis.instrument->identity().serial;
    }
    if (const auto found = node.find("meter"))
        optics.meter = parameter_in(*found, catalog, Dimension::power, false).name;
    if (const auto found = node.find("spectrometer"))
        optics.spectrometer = parameter_in(*found, catalog, Dimension::length, false).name;
    optics.spectrometer_error = abs(node.get("spectrometer_error", optics.spectrometer_error));
    if (const auto found = node.find("line_filters")) read_line_filters(*found, catalog);
    optics.line_filter_error = abs(node.get("line_filter_error", optics.line_filter_error));
    if (const auto found = node.find("projector")) {
        projector = &catalog.at(found->text(), *found);
        if (projector->role != Parameter::Role::picture)
            found->fail(projector->name + " is not a projector's pattern", "Name one");
        optics.projector = projector->instrument->parts().projector->shape();
    }
    if (const auto found = node.find("diffuser")) diffuser_settings = read_insertion(*found, catalog);
    optics.has_diffuser = !diffuser_settings.empty();
}

void OpticalPath::add_trim(Settings& settings, const calibration::Trim& trim) const {
    for (std::size_t stage = 0; stage < stages.size(); ++stage) {
        if (trim[stage] == Length() || find_value(settings, stage_selectors[stage]) == nullptr) continue;
        move_by(settings, *stages[stage], trim[stage]);
    }
}

void OpticalPath::add_trim(Settings& settings, const calibration::Records& records) const {
    const auto choice = [&](const Parameter* selector) {
        const Value* value = find_value(settings, selector);
        return value != nullptr ? std::get<std::string>(*value) : "";
    };
    add_trim(settings,
             calibration::trim_for(optics, records,
                                   {choice(object), {}, choice(direction) == "backward", choice(device) != "out"}));
    align_layers(settings, records);
    const std::vector<Length> of_copy = calibration::wafer_trim(optics, records, choice(device));
    for (std::size_t stage = 0; stage < of_copy.size(); ++stage)
        move_by(settings, *wafer_stages[stage], of_copy[stage]);
}

}  // namespace lightbench::daemon
