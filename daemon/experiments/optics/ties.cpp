// The part of a bench's `optics` that ties gaps, offsets and angles of the design to axes.
#include <fmt/format.h>

#include <algorithm>

#include "daemon/experiments/optics/optical_path.hpp"
#include "sim/twin/geometry.hpp"

namespace lightbench::daemon {

void OpticalPath::read_ties(const yaml::Node& node, const Catalog& catalog) {
    for (const auto& [name, entry] : node.entries()) {
        entry.allow_keys({"axis", "at", "scale"});
        const Dimension dimension = entry.blame([&] {
            for (const calibration::TaskOptics& each : optics.tasks) twin::geometry_term(each.design, name);
            return twin::geometry_term(optics.design, name).dimension;
        });
        if (name == "sensor.rotation")
            entry.fail("the twin cannot follow a sensor that turns", "Calibrate at each of its angles");
        const Parameter& axis = catalog.axis(entry["axis"].text(), entry["axis"]);
        if (axis.dimension != dimension) {
            entry["axis"].fail(fmt::format("{} is {}, and {} is not", name, noun_for(dimension), axis.name),
                               "Tie lengths to stages, and angles to rotators");
        }
        for (const Parameter* selector : {object, direction, device, task}) {
            const auto sets_it = [&](const Parameter::Option& option) {
                return find_value(option.settings, &axis) != nullptr;
            };
            if (selector == nullptr || std::ranges::none_of(selector->options, sets_it)) continue;
            entry["axis"].fail(fmt::format("'{}' sets {}, so the twin knows where it is", selector->name, axis.name),
                               "Take the axis out of that selector, or remove this entry");
        }
        const Value at = axis.parse(entry["at"]);
        const Settings usual = catalog.expanded(calibration_settings);
        if (const Value* other = find_value(usual, &axis); other == nullptr) {
            calibration_settings.push_back({&axis, at});
        } else if (axis.format(*other) != axis.format(at)) {
            entry["at"].fail(fmt::format("{} is at {} while the bench is calibrated", axis.name, axis.format(*other)),
                             "Give it one position in 'follows' and in 'calibration.set'");
        }
        ties.push_back({name, &axis, std::get<double>(at), entry.get("scale", 1.0)});
    }
}

std::map<std::string, double> OpticalPath::moves(const Settings& settings) const {
    constexpr double rounding = 1e-12;
    std::map<std::string, double> moves;
    for (const auto& [term, axis, at, scale] : ties) {
        const auto* position = std::get_if<double>(find_value(settings, axis));
        if (position == nullptr) throw Error(Cause::bad_input, "the twin needs " + axis->name, "Set it or sweep it");
        if (std::abs(*position - at) > rounding) moves[term] = scale * (*position - at);
    }
    return moves;
}

}  // namespace lightbench::daemon
