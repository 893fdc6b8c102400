#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/sensor.hpp"
#include "sim/twin/design.hpp"

namespace lightbench::calibration {

/// What a bench file and its camera say about the optics.
struct Optics {
    twin::Design design;
    SensorFormat sensor;
    Length bandwidth;                      ///< Of each line.
    std::map<std::string, Image> objects;  ///< By name, on the design's input grid, from 0 to 1.
    std::string calibration_object;        ///< Used to calibrate, and so never scored.
    bool can_turn = false;                 ///< The device can be mounted backward.
    bool can_take_out = false;
    std::vector<Length> primaries;  ///< The lines that are lit together and unmixed, if any.
    Duration shortest_exposure = 10_us;
    Duration longest_exposure = 1_s;
};

/// What the camera was looking at.
struct Scene {
    std::string object;
    std::vector<SpectralLine> lines;
    bool backward = false;  ///< The device is turned 180 degrees about y.
    bool device_in = true;

    bool operator==(const Scene&) const = default;
};

}  // namespace lightbench::calibration
