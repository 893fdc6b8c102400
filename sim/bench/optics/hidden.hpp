#pragma once

#include <array>
#include <map>

#include "common/yaml.hpp"
#include "sim/twin/fit/errors.hpp"

namespace lightbench::virtual_bench {

/// A colour filter on the silicon: a Gaussian above a floor, as quantum efficiency.
struct ColourResponse {
    Length peak;
    Length width;  ///< At half height.
    Fraction height;
    Fraction floor;

    double at(Length wavelength) const;
};

/// How the bench differs from its drawing. Calibration has to find these.
struct HiddenErrors {
    twin::Errors terms;  ///< Those that the file gives by the fit's names, for the forward mounting.

    // The device, in its own coordinates.
    std::vector<twin::Offset> layer_offsets;
    std::vector<Length> gaps;  ///< Added to the design's. The first and last stay on the bench when the device turns.
    Fraction etch;
    twin::Offset turned_offset;  ///< How far the device is from where it was, once turned round.
    Length turned_focus;
    Angle wafer_rotation;  ///< Of its grid of copies, on its stage.
    Angle wafer_tilt;      ///< Copies further along x lie further from the object.

    Fraction conversion;                                   ///< Added to each geometric layer's.
    Angle retardance;                                      ///< Added to each wave plate's.
    std::map<std::string, std::array<Length, 3>> seating;  ///< By task: how far its last layer sits from its place.
    bool stages_opposed = false;                           ///< Every second layer's x stage runs the other way.

    // The light.
    Angle polarizer_zero;  ///< The polarizer's true axis when it reads zero.
    Fraction polarizer_leak;
    Length tuning;  ///< The filter's true wavelength, less the one asked for.
    Fraction side_lobes;
    Fraction drift;
    Fraction illumination_slope;  ///< From the object's centre to its right edge.

    // The slide.
    twin::Offset object_offset;
    Angle stage_skew;  ///< The y axis leans towards x by this much.

    // The sensor.
    twin::Offset sensor_offset;
    Angle sensor_rotation;
    bool sensor_mirrored = false;
    double dark_level = 64;
    std::optional<double> clip_level;
    Fraction pixel_gains;  ///< Their standard deviation.
    int hot_pixels = 0;
    int frame_lag = 0;
    std::array<ColourResponse, 4> colours;  ///< R, G1, G2, B.

    /// Every number above that the file gives, by its path there, in SI units.
    std::map<std::string, double> stated;

    /// The factor on the source's power.
    double drift_after(Duration time) const;
};

/// A number written as `{within: 3 um}` is drawn evenly from -3 um to 3 um, by `seed`.
HiddenErrors read_hidden_errors(const std::optional<yaml::Node>& hidden, const twin::Design& design,
                                std::uint64_t seed);

}  // namespace lightbench::virtual_bench
