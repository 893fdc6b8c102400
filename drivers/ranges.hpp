#pragma once

#include "common/yaml.hpp"
#include "drivers/device.hpp"

namespace lightbench::drivers {

/// Refuses a value outside `range`, allowing for rounding.
void require_within(std::string_view what, double value, Range<double> range, Dimension dimension);

template <class Q>
void require_within(std::string_view what, Q value, Range<Q> range) {
    require_within(what, value.si(), {range.low.si(), range.high.si()}, Q::dimension);
}

/// A value of a bench file, which is refused where it stands.
template <class Q>
Q read_within(std::string_view what, const yaml::Node& node, Range<Q> range) {
    const Q value = node.as<Q>();
    node.blame([&] { require_within(what, value, range); });
    return value;
}

/// Refuses a parameter's name that could not stand in a plan or a formula.
void require_plain_name(std::string_view name);

/// Refuses more lines than the filter has, and any that it cannot give. Returns those that are not dark.
std::vector<SpectralLine> lines_to_light(const TunableFilter& filter, std::vector<SpectralLine> lines);

/// A rotary axis may count on past a full turn, or start again from zero. So a `reading` that is whole turns from
/// `target` is given in the target's turn, and any other as it is. Use it only once a move has reached that target.
Angle in_turn_of(Angle target, Angle reading);

}  // namespace lightbench::drivers
