// The parts of a bench's `optics` that only calibration uses: stages to trim, and instruments that watch the light.
#include <fmt/format.h>

#include <algorithm>

#include "calibration/adjustments.hpp"
#include "daemon/bench/optical_path.hpp"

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

void OpticalPath::read_aids(const yaml::Node& node, const Catalog& catalog) {
    conditions.insert({{"stages", ""}, {"polarizer.serial", ""}});
    if (const auto found = node.find("stages")) read_stages(*found, catalog);
    if (const auto found = node.find("polarizer")) {
        const Parameter& axis = parameter_in(*found, catalog, Dimension::angle, true);
        optics.polarizer = axis.name;
        optics.polarizer_range = {Angle::from_si(axis.range.low), Angle::from_si(axis.range.high)};
        conditions["polarizer.serial"] = axis.instrument->identity().serial;
    }
    if (const auto found = node.find("meter"))
        optics.meter = parameter_in(*found, catalog, Dimension::power, false).name;
    if (const auto found = node.find("spectrometer"))
        optics.spectrometer = parameter_in(*found, catalog, Dimension::length, false).name;
    optics.spectrometer_error = abs(node.get("spectrometer_error", optics.spectrometer_error));
    if (const auto found = node.find("projector")) {
        projector = &catalog.at(found->text(), *found);
        if (projector->role != Parameter::Role::picture)
            found->fail(projector->name + " is not a projector's pattern", "Name one");
        optics.projector = projector->instrument->parts().projector->shape();
    }
    if (const auto found = node.find("diffuser"))
        diffuser_settings = found->blame([&] { return catalog.expanded(catalog.parse_settings(*found)); });
    optics.has_diffuser = !diffuser_settings.empty();
}

void OpticalPath::add_trim(Settings& settings, const calibration::Trim& trim) const {
    for (std::size_t stage = 0; stage < stages.size(); ++stage) {
        if (trim[stage] == Length() || find_value(settings, stage_selectors[stage]) == nullptr) continue;
        const Value position = std::get<double>(*find_value(settings, stages[stage])) + trim[stage].si();
        try {
            stages[stage]->check(position);
        } catch (const Error& error) {
            throw error.about("with its calibrated correction");
        }
        assign(settings, {stages[stage], position});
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
}

}  // namespace lightbench::daemon
