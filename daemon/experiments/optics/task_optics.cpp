// The parts of a bench's `optics` that a classifier has: its tasks, and the stages under its layers.
#include <fmt/format.h>

#include <algorithm>

#include "calibration/adjustments.hpp"
#include "daemon/experiments/optics/optical_path.hpp"
#include "daemon/experiments/optics/optics_file.hpp"

namespace lightbench::daemon {

void OpticalPath::read_tasks(const yaml::Node& node, const Catalog& catalog) {
    task = catalog.find("task");
    for (const calibration::TaskOptics& each : optics.tasks) {
        std::string& condition = conditions[calibration::task_condition(each.name)] = digest_of(each.design);
        if (task == nullptr) continue;
        for (const auto& [parameter, value] : task->option(each.name).settings)
            condition += ", " + parameter->name + " " + parameter->format(value);
    }
    std::string& identity = conditions["layer stages"];
    const auto layers = node.find("layers");
    if (!layers) return;
    if (task == nullptr || optics.tasks.empty()) {
        layers->fail("the layers' stages have no positions for calibration to correct",
                     "Add the selector 'task', whose choices set them and name a design with regions");
    }
    for (const calibration::TaskOptics& each : optics.tasks) layers->items(each.design.layer_count());
    optics.layer_reach = node.get("layer_reach", optics.layer_reach);
    if (optics.layer_reach <= Length()) node["layer_reach"].fail("the reach is not above zero", "Give a length");

    for (const yaml::Node& entry : layers->items()) {
        // The first layer is the origin along the beam.
        entry.allow_keys(optics.layer_stages.empty() ? std::vector<std::string>{"x", "y"}
                                                     : std::vector<std::string>{"x", "y", "z"});
        auto& names = optics.layer_stages.emplace_back();
        for (std::size_t along = 0; along < names.size(); ++along) {
            const auto name = entry.find(calibration::stage_names[along]);
            if (!name) continue;
            const Parameter& axis = catalog.linear_axis(*name);
            if (std::ranges::count(layer_stages, &axis) > 0) name->fail(axis.name + " is named twice", "Keep one");
            for (calibration::TaskOptics& each : optics.tasks) {
                const Value* position = find_value(task->option(each.name).settings, &axis);
                if (position == nullptr)
                    name->fail(fmt::format("the task '{}' does not set {}", each.name, axis.name),
                               "Set it in every task");
                each.positions[axis.name] = std::get<double>(*position);
            }
            names[along] = axis.name;
            layer_stages.push_back(&axis);
            identity += fmt::format("{} ({}) ", axis.name, axis.instrument->identity().serial);
        }
    }
}

void OpticalPath::align_layers(Settings& settings, const calibration::Records& records) const {
    const auto* choice = std::get_if<std::string>(find_value(settings, task));
    if (choice == nullptr) return;
    const auto positions = calibration::layer_positions(optics, records, *choice);
    for (const Parameter* axis : layer_stages) {
        const auto position = positions.find(axis->name);
        if (position == positions.end()) continue;
        axis->check(position->second);
        assign(settings, {axis, position->second});
    }
}

}  // namespace lightbench::daemon
