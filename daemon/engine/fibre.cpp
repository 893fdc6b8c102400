#include "daemon/engine/fibre.hpp"

namespace lightbench::daemon {

FibreSetup::FibreSetup(const Bench& bench, const Settings& present) {
    const yaml::Node node = bench.file.root["fibre"].allow_keys({"axes", "meter", "reach", "spot", "set"});
    const auto reach = node["reach"].as<Length>();
    fibre.spot = node["spot"].as<Length>();
    if (fibre.spot <= Length())
        node["spot"].fail("the spot has no size", "Give the offset at which the power falls to 1/e");
    const Parameter& meter = bench.catalog.at(node["meter"].text(), node["meter"]);
    if (meter.dimension != Dimension::power || !meter.read)
        node["meter"].fail(meter.name + " does not read a power", "Name a meter's reading");
    fibre.meter = meter.name;
    if (const auto set = node.find("set")) settings = bench.catalog.parse_settings(*set);
    const std::vector<yaml::Node> names = node["axes"].items(2);
    for (std::size_t index = 0; index < names.size(); ++index) {
        const Parameter& axis = bench.catalog.at(names[index].text(), names[index]);
        const Value* position = find_value(present, &axis);
        if (axis.role != Parameter::Role::axis || axis.dimension != Dimension::length || position == nullptr) {
            names[index].fail(axis.name + " is not a linear axis with a known position", "Name one, and home it");
        }
        const auto start = Length::from_si(std::get<double>(*position));
        fibre.axes.at(index) = {axis.name, start, std::max(start - reach, Length::from_si(axis.range.low)),
                                std::min(start + reach, Length::from_si(axis.range.high))};
    }
}

}  // namespace lightbench::daemon
