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
    /// A run of standard normal numbers, as long as a row.
    const float* normals();
    void add_light(const Illumination& part, Duration exposure, int y, std::vector<float>& electrons) const;
    RawImage take(const std::vector<Illumination>& light, Duration exposure, double gain);

    SensorModel model_;
    const HiddenErrors& hidden_;
    std::mt19937 random_;
    /// Drawing a number for each pixel would take most of a large frame's time, so each row reads from anywhere in
    /// these.
    std::vector<float> normals_;
    Image gains_;
    std::map<std::pair<int, int>, float> hot_pixels_;  ///< Electrons a second, by row and column.
    std::deque<RawImage> pipeline_;
};

}  // namespace lightbench::virtual_bench
