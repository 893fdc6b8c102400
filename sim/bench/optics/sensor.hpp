#pragma once

#include <deque>
#include <random>

#include "sim/bench/optics/light_path.hpp"

namespace lightbench::virtual_bench {

struct SensorModel {
    SensorFormat format;
    double gain;        ///< Counts per electron.
    double read_noise;  ///< Electrons.
    Duration readout;
};

SensorModel read_sensor_model(const yaml::Node& camera);

/// Turns light into counts: colour filters, pixel gains, dark current, shot and read noise, clipping and lag.
class Sensor {
public:
    Sensor(const SensorModel& model, const HiddenErrors& hidden, std::uint64_t seed);

    /// `gain` multiplies the model's own.
    RawImage expose(const std::vector<Illumination>& light, Duration exposure, double gain = 1);

private:
    Image electrons(const std::vector<Illumination>& light, Duration exposure) const;
    RawImage read_out(const Image& electrons, double gain);

    SensorModel model_;
    const HiddenErrors& hidden_;
    std::mt19937 random_;
    Image gains_;
    Image dark_current_;  ///< Electrons a second.
    std::deque<RawImage> pipeline_;
};

}  // namespace lightbench::virtual_bench
