#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/sensor.hpp"
#include "sim/twin/design.hpp"

namespace lightbench::calibration {

/// The stages that calibration may move: the slide's three, and the sensor's focus.
enum Stage { slide_x, slide_y, slide_z, sensor_z };
inline constexpr std::array stage_names{"x", "y", "z", "sensor"};

/// What is added to each stage's position in the bench file.
using Trim = std::array<Length, stage_names.size()>;

/// The stages that bring each copy of the device into the beam.
struct Wafer {
    std::vector<std::string> stages;                       ///< Two across the beam, and optionally one along it.
    std::map<std::string, std::vector<Length>> positions;  ///< Of those, by copy. "in" is the one that is calibrated.
};

/// One thing that a bench classifies, with the device that does it.
struct TaskOptics {
    std::string name;  ///< Its choice of the selector `task`; empty where there is none.
    twin::Design design;
    std::map<std::string, double> positions;  ///< Of the layers' stages, as the bench file has them.
};

/// A narrow filter of known wavelength, which can be put before the meter.
struct LineFilter {
    Length wavelength;
    bool by_hand = true;
};

/// What a bench file and its camera say about the optics.
struct Optics {
    twin::Design design;
    SensorFormat sensor;
    Length bandwidth;                      ///< Of each line.
    std::map<std::string, Image> objects;  ///< By name, on the design's input grid, from 0 to 1.
    std::map<std::string, Field> fields;   ///< Of the objects that are complex. `objects` has their intensities.
    std::string calibration_object;        ///< Used to calibrate, and so never scored. An import may have none.
    bool can_turn = false;                 ///< The device can be mounted backward.
    bool can_take_out = false;
    std::vector<Length> primaries;  ///< The lines that are lit together and unmixed, if any.
    Duration shortest_exposure = 10_us;
    Duration longest_exposure = 1_s;

    // What only some procedures need. A name is a parameter's, and is empty where the bench has no such thing.
    std::array<std::string, stage_names.size()> stages;
    std::map<std::string, twin::Offset> slide_positions;  ///< Of the stage, for each object.
    std::optional<Length> find_reach;  ///< How far the slide may be from its place. By default, one and a half fields.
    Wafer wafer;
    std::string polarizer;
    std::array<Angle, 2> polarizer_range{0_deg, 180_deg};
    std::string meter;
    std::string spectrometer;
    Length spectrometer_error = 0.05_nm;
    std::vector<LineFilter> line_filters;
    Length line_filter_error = 0.2_nm;
    std::array<Length, 2> tuning_range{0_nm, 1_mm};  ///< What the tunable filter may be asked for.
    bool has_diffuser = false;                       ///< A stage puts it in the beam.
    Shape projector;
    Length sampling;  ///< Of the twin; zero leaves it to the twin.
    std::vector<TaskOptics> tasks;
    std::vector<std::array<std::string, 3>> layer_stages;  ///< By layer: its x, y and z. None where no layer moves.
    Length layer_reach = 20_um;                            ///< How far a layer may lie from the one before it.
};

/// What the camera was looking at.
struct Scene {
    std::string object;
    std::vector<SpectralLine> lines;
    bool backward = false;  ///< The device is turned 180 degrees about y.
    bool device_in = true;
    std::optional<Length> distance;  ///< In place of the design's last gap, as in a focal stack.
    /// How far the axes have moved the design's parts, by the names of `twin::geometry_of`, in SI units. None is zero.
    std::map<std::string, double> moves;

    bool operator==(const Scene&) const = default;
};

}  // namespace lightbench::calibration
