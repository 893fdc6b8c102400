#pragma once

#include "drivers/v4l2/node.hpp"

namespace lightbench::drivers::v4l2 {

/// A sensor's exposure and gain. A bare sensor counts its exposure in lines, and a USB module in steps of 100 us.
class SensorControls {
public:
    /// Turns every automatic adjustment off. `shape` is the frame that the sensor sends, and `interval` the time
    /// between frames, if the node tells it.
    SensorControls(const Node& node, Shape shape, std::optional<Duration> line_time, std::optional<Duration> interval);

    Range<Duration> exposures() const { return {step_ * least_ + extra_, step_ * most_ + extra_}; }
    Duration frame_time() const;
    Duration exposure() const;
    /// Gives what the sensor took.
    Duration set_exposure(Duration exposure) const;

    bool has_gain() const { return gain_.has_value(); }
    double gain() const;
    /// With no value, the sensor's default.
    void set_gain(std::optional<double> gain) const;

private:
    void count_in_lines(std::optional<Duration> line_time);

    const Node& node_;
    Shape shape_;
    std::optional<v4l2_query_ext_ctrl> exposure_;
    std::optional<v4l2_query_ext_ctrl> blanking_;
    std::optional<v4l2_query_ext_ctrl> gain_;
    std::optional<Duration> interval_;
    Duration step_ = 100_us;
    Duration extra_;  ///< By which every exposure outlasts its steps.
    std::int64_t least_ = 1;
    std::int64_t most_ = 1;
    std::int64_t margin_ = 0;  ///< Lines by which the frame outlasts its longest exposure.
};

}  // namespace lightbench::drivers::v4l2
