#include "daemon/experiments/chip/chip_setup.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "daemon/bench/projector_field.hpp"
#include "daemon/experiments/optics/optics_file.hpp"

namespace lightbench::daemon {
namespace {

using calibration::Port;
using calibration::Position;
using calibration::Structure;
using Role = Parameter::Role;
using Axes = std::array<const Parameter*, 2>;

Position position_in(const yaml::Node& node) {
    const auto parts = node.items(2);
    return {parts[0].as<Length>(), parts[1].as<Length>()};
}

void check_travel(const yaml::Node& position, const Axes& axes) {
    for (std::size_t axis = 0; axis < axes.size(); ++axis)
        position.blame([&] { axes.at(axis)->check(position_in(position).at(axis).si()); });
}

std::string text_of(const Position& position) { return to_string(position[0]) + " " + to_string(position[1]); }

std::vector<Port> ports_in(const yaml::Node& node, const twin::Design& design) {
    std::vector<Port> ports;
    for (const auto& [name, entry] : node.entries()) {
        require_plain_name(name, entry);
        entry.allow_keys({"fibre", "wavelength"});
        ports.push_back({name, position_in(entry["fibre"])});
        if (const auto wavelength = entry.find("wavelength")) ports.back().wavelength = wavelength->as<Length>();
    }
    if (ports.size() != design.output.pixels.size() || ports.size() < 2) {
        node.fail(fmt::format("{} ports are listed, and the design has {}", ports.size(), design.output.pixels.size()),
                  "List each of two or more, in the design's order");
    }
    const auto sharing = [&](const Port& port) {
        return std::ranges::count(ports, port.wavelength, &Port::wavelength);
    };
    for (const Port& port : ports) {
        if (port.wavelength.has_value() != ports[0].wavelength.has_value() || sharing(port) != sharing(ports[0]))
            node.fail("the wavelengths do not have as many ports each", "Give every port a wavelength, or none");
    }
    return ports;
}

/// A search that reached a neighbour could take it for the port.
void check_apart(const yaml::Node& node, const std::vector<Port>& ports, Length reach) {
    for (const Port& port : ports) {
        for (const Port& other : std::span(ports.data(), &port)) {
            if (std::max(abs(port.at[0] - other.at[0]), abs(port.at[1] - other.at[1])) > 2 * reach) continue;
            node[port.name].fail(fmt::format("the ports {} and {} are within twice the fibre's reach of each other",
                                             other.name, port.name),
                                 "Check their positions, or shorten 'reach'");
        }
    }
}

/// The parameter with this role of the device that `name` names.
const Parameter& part_of(const Bench& bench, const yaml::Node& name, Role role, const char* noun) {
    const Parameter* found = bench.catalog.find(name.blame([&] { return &bench.instrument(name.text()); }), role);
    if (found == nullptr) name.fail(fmt::format("{} is not {}", name.text(), noun), "Name one");
    return *found;
}

void read_light(ChipSetup& setup, const yaml::Node& node, const Bench& bench) {
    calibration::Chip& chip = setup.chip;
    setup.emission = &part_of(bench, node["laser"], Role::gate, "a tunable laser");
    setup.wavelength = &part_of(bench, node["laser"], Role::wavelength, "a tunable laser");
    setup.power = &part_of(bench, node["laser"], Role::source_power, "a tunable laser");
    chip.shortest = Length::from_si(setup.wavelength->range.low);
    chip.longest = Length::from_si(setup.wavelength->range.high);
    if (setup.power->dimension != Dimension::power || !(chip.longest - chip.shortest < 1_um))
        node["laser"].fail("its power is not in watts, or its wavelength has no limits", "Name a tunable laser");
    chip.laser_power = Power::from_si(std::get<double>(setup.power->parse(node["power"])));

    const auto pulses = node.find("pulses");
    if (!pulses) return;
    const yaml::Node gate = (*pulses)["gate"];
    setup.pulses = &bench.catalog.at(gate.text(), gate);
    if (setup.pulses->role != Role::gate || setup.pulses == setup.emission)
        gate.fail(gate.text() + " does not switch a second light", "Name a shutter's 'open', or a source's 'emission'");
    const twin::Light light{(*pulses)["wavelength"].as<Length>(), (*pulses)["bandwidth"].as<Length>()};
    if (light.bandwidth <= Length() || light.bandwidth > light.wavelength)
        (*pulses)["bandwidth"].fail("the bandwidth is not between zero and the wavelength",
                                    "Give the band's full width");
    chip.pulses = light;
}

}  // namespace

std::map<std::string, Structure> structures_in(const yaml::Node& bench) {
    const yaml::Node ports = bench["chip"]["ports"];
    const auto selectors = bench.find("selectors");
    if (!selectors || !selectors->find("task") || (*selectors)["task"].entries().empty()) {
        bench["chip"].fail("a chip needs the selector 'task'",
                           "Add it, with a choice for each structure that sets the stage and names the design");
    }
    std::map<std::string, Structure> structures;
    std::vector<std::string> names;
    for (const auto& [name, entry] : (*selectors)["task"].entries()) {
        const twin::Design design = twin::load_design(entry["design"].file());
        if (!design.slab) entry["design"].fail("this design is not a slab", "Name one of 'kind: slab'");
        structures[name] = {.ports = ports_in(ports[name], design), .design = design};
        names.push_back(name);
    }
    ports.allow_keys(names);
    return structures;
}

ChipSetup::ChipSetup(const Bench& bench) : fibre(bench), task(bench.catalog.find("task")) {
    const yaml::Node root = bench.file.root;
    const yaml::Node node = root["chip"];
    node.allow_keys({"laser", "power", "pulses", "projector", "camera", "stage", "reference", "ports"});
    const yaml::Node reference = node["reference"].allow_keys({"stage", "fibre"});
    if (const auto pulses = node.find("pulses")) pulses->allow_keys({"gate", "wavelength", "bandwidth"});
    if (root.find("optics")) node.fail("a bench has either 'optics' or 'chip'", "Give each its own bench file");
    if (fibre.meter->role != Role::reading)
        root["fibre"]["meter"].fail(fibre.meter->name + " is not a meter's reading", "Name a power meter's 'power'");
    meter_wavelength = bench.catalog.find(fibre.meter->instrument, Role::meter_wavelength);
    stage = axes_in(node["stage"], bench.catalog);
    if (std::ranges::find_first_of(stage, fibre.axes) != stage.end())
        node["stage"].fail("the chip and the fibre share an axis", "Name the axes that carry the chip");
    chip = {.tasks = structures_in(root),
            .stage = {stage[0]->name, stage[1]->name},
            .fibre = fibre.fibre,
            .reach = fibre.reach};
    read_light(*this, node, bench);
    if (const auto name = node.find("camera")) {
        camera = part_of(bench, *name, Role::exposure, "a camera").instrument;
        if (camera->parts().camera == nullptr || camera->parts().camera->format().floats)
            name->fail(camera->name() + " gives no frames of counts", "Name a camera with raw frames");
        chip.has_camera = true;
    }
    pattern = &part_of(bench, node["projector"], Role::picture, "a projector");
    const auto field = ProjectorField::of(*pattern->instrument);
    if (!field) node["projector"].fail("the projector has no 'field'", "Give it one, with a spot for each coupler");

    check_travel(reference["stage"], stage);
    check_travel(reference["fibre"], fibre.axes);
    chip.reference = {position_in(reference["stage"]), {{"", position_in(reference["fibre"])}}, {{field->pixels}}};
    calibration::Conditions shared;
    for (const Parameter* part : {emission, fibre.meter, stage[0], stage[1], fibre.axes[0], fibre.axes[1]})
        shared["instruments"] += fmt::format("{} ({}) ", part->name, part->instrument->identity().serial);
    shared["field"] =
        fmt::format("{} x {} spots of {} mirrors, {} apart, from row {} and column {}", field->layout.rows,
                    field->layout.columns, field->side, field->spacing, field->top, field->left);
    chip.reference.conditions = shared;
    chip.reference.conditions["reference"] =
        text_of(chip.reference.at) + ", " + text_of(chip.reference.ports[0].at) +
        (chip.pulses ? ", pulses " + text_of({chip.pulses->wavelength, chip.pulses->bandwidth}) : "");

    for (auto& [name, structure] : chip.tasks) {
        const yaml::Node entry = root["selectors"]["task"][name];
        const yaml::Node ports = node["ports"][name];
        if (structure.design.input.pixels != field->pixels)
            entry["design"].fail("the design's input does not have the pixels of the projector's field",
                                 "Make them alike");
        for (std::size_t axis = 0; axis < stage.size(); ++axis) {
            const Value* position = find_value(task->option(name).settings, stage.at(axis));
            if (position == nullptr)
                entry.fail("this task does not set " + stage.at(axis)->name, "Set it in every task");
            structure.at.at(axis) = Length::from_si(std::get<double>(*position));
        }
        check_apart(ports, structure.ports, fibre.reach);
        structure.conditions = shared;
        std::string& drawing = structure.conditions["task " + name];
        drawing = digest_of(structure.design) + " at " + text_of(structure.at);
        for (const Port& port : structure.ports) {
            check_travel(ports[port.name]["fibre"], fibre.axes);
            drawing += ", " + port.name + " " + text_of(port.at);
        }
    }
}

calibration::Conditions ChipSetup::conditions() const {
    calibration::Conditions all = chip.reference.conditions;
    for (const auto& [name, structure] : chip.tasks)
        all.insert(structure.conditions.begin(), structure.conditions.end());
    return all;
}

}  // namespace lightbench::daemon
