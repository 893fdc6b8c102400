#pragma once

#include "drivers/device.hpp"

namespace lightbench::v1::device {
class Description;
}

namespace lightbench::drivers::remote {

/// What a server says that it has, checked so that no fault in it shows only in the middle of a run.
struct Description {
    struct Source {
        Setting power;  ///< With nothing to read or write it.
        bool has_watchdog;
        bool needs_shutter;
    };
    struct Filter {
        Range<Length> wavelengths;
        int most_lines;
        bool can_dim;
        bool can_block;
    };
    struct Camera {
        SensorFormat format;
        Range<Duration> exposures;
        Duration readout_time;
        std::vector<std::string> trigger_inputs;
    };
    struct Sequences {
        std::vector<std::string> trigger_outputs;  ///< None if it plays none.
        std::size_t most_patterns = 0;
        Duration pattern_time;
    };
    struct Meter {
        std::vector<Channel> channels;  ///< None where the server has only Measure, which gives watts.
        Duration readout_time;
    };
    struct Array {
        ArrayFormat format;
        Duration readout_time;
    };
    struct Axis {
        std::string name;
        Dimension dimension;
        Range<double> travel;
        double speed;  ///< In SI units a second; 0 if unknown.
    };
    struct Value {
        Setting setting;  ///< With nothing to read or write it.
        bool writable;
    };

    std::optional<Source> source;
    bool has_shutter = false;
    std::optional<Filter> filter;
    std::optional<Camera> camera;
    std::optional<Meter> meter;
    std::optional<Array> array;
    std::optional<Shape> mirrors;
    int levels = 0;  ///< Of a projector that takes grey patterns.
    bool projector_reports_state = false;
    Sequences sequences;
    std::vector<Axis> axes;
    std::vector<Value> values;

    /// `kind` is as in a driver's name: "axis", "camera" and so on.
    bool has(const std::string& kind) const;
};

Description read_description(const v1::device::Description& given);

}  // namespace lightbench::drivers::remote
