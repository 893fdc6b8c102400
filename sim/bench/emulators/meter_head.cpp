#include "sim/bench/emulators/meter_head.hpp"

#include <cmath>

namespace lightbench::virtual_bench {

void MeterHead::shade(const yaml::Node& options, const Instruments& instruments) {
    if (const auto name = options.find("polarizer")) polarizer_ = &with_axes(1, *name, instruments);
    const auto spot = options.find("spot");
    if (!spot) return;
    stage_ = &instruments(spot->allow_keys({"stage", "at", "radius"})["stage"]);
    for (const yaml::Node& place : (*spot)["at"].one_or_more()) spot_.push_back(place.as<Length>());
    if (spot_.size() > stage_->positions().size()) (*spot)["at"].fail("the stage has fewer axes", "Give one for each");
    spot_radius_ = (*spot)["radius"].as<Length>();
    if (spot_radius_ <= 0_um)
        (*spot)["radius"].fail("the spot has no size", "Give the offset at which it falls to 1/e");
}

double MeterHead::watts() const {
    double watts = (light_ ? light_() : incident_).si();
    if (polarizer_ != nullptr) watts *= std::pow(std::cos(polarizer_->positions()[0]), 2);
    for (std::size_t axis = 0; axis < spot_.size(); ++axis)
        watts *= std::exp(-std::pow((Length::from_si(stage_->positions()[axis]) - spot_[axis]) / spot_radius_, 2));
    return watts;
}

}  // namespace lightbench::virtual_bench
