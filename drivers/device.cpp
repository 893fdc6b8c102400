#include "drivers/device.hpp"

#include <map>

namespace lightbench::drivers {

Channel channel_of(Dimension dimension) {
    static const std::map<Dimension, std::string> names{
        {Dimension::angle, "angle"},     {Dimension::count_rate, "rate"},     {Dimension::counts, "counts"},
        {Dimension::current, "current"}, {Dimension::frequency, "frequency"}, {Dimension::length, "length"},
        {Dimension::power, "power"},     {Dimension::voltage, "voltage"},     {Dimension::temperature, "temperature"}};
    const auto found = names.find(dimension);
    return {found != names.end() ? found->second : "reading", dimension};
}

std::vector<Channel> PowerMeter::channels() const { return {channel_of(Dimension::power)}; }

Task<std::vector<double>> PowerMeter::read_channels() {
    const Power power = co_await measure();
    co_return std::vector{power.si()};
}

}  // namespace lightbench::drivers
