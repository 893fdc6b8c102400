#include "daemon/experiments/fibre/fibre_setup.hpp"

namespace lightbench::daemon {

std::array<const Parameter*, 2> axes_in(const yaml::Node& names, const Catalog& catalog) {
    std::array<const Parameter*, 2> axes{};
    for (std::size_t index = 0; index < axes.size(); ++index) {
        const yaml::Node name = names.items(2)[index];
        const Parameter& axis = catalog.linear_axis(name);
        if (&axis == axes[0]) name.fail(axis.name + " is named twice", "Name two axes");
        axes.at(index) = &axis;
    }
    return axes;
}

FibreSetup::FibreSetup(const Bench& bench) {
    const yaml::Node node = bench.file.root["fibre"].allow_keys({"axes", "meter", "reach", "spot", "set"});
    reach = node["reach"].as<Length>();
    fibre.spot = node["spot"].as<Length>();
    if (fibre.spot <= Length())
        node["spot"].fail("the spot has no size", "Give the offset at which the power falls to 1/e");
    meter = &bench.catalog.at(node["meter"].text(), node["meter"]);
    if (meter->dimension != Dimension::power || !meter->read)
        node["meter"].fail(meter->name + " does not read a power", "Name a meter's reading");
    if (const auto set = node.find("set")) settings = bench.catalog.parse_settings(*set);
    axes = axes_in(node["axes"], bench.catalog);
    for (std::size_t index = 0; index < axes.size(); ++index) {
        const Parameter& axis = *axes.at(index);
        const auto [lowest, highest] = axis.free_range();
        fibre.axes.at(index) = {axis.name, {}, Length::from_si(lowest), Length::from_si(highest)};
    }
}

calibration::Fibre FibreSetup::centred_on(const Settings& present) const {
    calibration::Fibre centred = fibre;
    for (std::size_t index = 0; index < axes.size(); ++index) {
        const Value* position = find_value(present, axes.at(index));
        if (position == nullptr)
            throw Error(Cause::bad_input, axes.at(index)->name + " has no known position", "Home it");
        centred.axes.at(index).centre_on(Length::from_si(std::get<double>(*position)), reach);
    }
    return centred;
}

}  // namespace lightbench::daemon
