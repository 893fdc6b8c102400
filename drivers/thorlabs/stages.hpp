#pragma once

#include <array>

#include "common/yaml.hpp"
#include "drivers/device.hpp"

namespace lightbench::drivers::thorlabs {

/// What a motor moves. Controllers know only counts. Distances are in millimetres or degrees, as Thorlabs gives them.
struct Stage {
    bool rotary;
    double counts_per_unit;
    Range<double> travel;
    double speed;
    double acceleration;
    double homing_speed;
    double homing_offset;
    double backlash;
    double tolerance;  ///< A move that ends further from its target has failed.
    int forward_switch;
    int reverse_switch;
    double top_speed;
    /// A servo's: proportional, integral, differential, and the limit of the integral.
    std::array<int, 4> gains{};
    int rest_current = 0;            ///< In per cent, where the controller must be told it.
    std::uint8_t actuator = 0;       ///< Its code, likewise.
    bool switch_is_assumed = false;  ///< The entry does not name the actuator, on which `forward_switch` depends.

    Range<double> speeds() const { return {0.001, top_speed}; }
};

enum class Controller { k10cr1, kdc101, bsc203, kst101, lts };

/// The stage that the entry's `stage` key names on `bay`, with the entry's changes to it.
Stage stage_of(const yaml::Node& options, Controller controller, int bay);

/// Controller units for one count a second, and for one count a second squared.
double velocity_scale(Controller controller);
double acceleration_scale(Controller controller);

}  // namespace lightbench::drivers::thorlabs
