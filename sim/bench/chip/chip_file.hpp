#pragma once

#include "sim/bench/optics/hidden.hpp"

namespace lightbench::virtual_bench {

/// One device on a chip, as it was made.
struct Structure {
    twin::Offset at;  ///< The stage's position that is meant to bring it under the projector.
    /// With none, it is a straight waveguide from one coupler to one port.
    std::optional<twin::Design> design;
    std::vector<Length> couplers;                    ///< Along x, from its middle.
    std::vector<std::complex<float>> coupler_gains;  ///< Of the amplitude.
    std::vector<Length> ports;
    std::vector<double> port_gains;  ///< Of the power.
};

/// The `chip` and `hidden` sections of a virtual bench's file, apart from the names of instruments.
struct ChipFile {
    ChipFile(const yaml::Node& root, std::uint64_t seed);

    struct Pulses {
        Length wavelength;
        Length bandwidth;
        Power brightness;
    };

    Power brightness;  ///< On one fully lit coupler, from the laser at full power.
    std::optional<Pulses> pulses;
    Length mirror_pitch;   ///< As imaged on the chip.
    double magnification;  ///< From the chip to the camera.
    Length coupler_waist;
    ColourResponse grating;  ///< What each coupler passes, in or out.
    Length fibre_spot;
    twin::Offset fibre_origin;  ///< The fibre stage's position that is meant to be over the middle of the ports.
    std::vector<Structure> structures;

    // Hidden, like the errors of the structures.
    twin::Offset chip_offset;
    Angle chip_rotation;  ///< About the first structure.
    twin::Offset fibre_offset;
    Fraction mirror_leak;  ///< Of the power, from a mirror that is off.
    Power meter_offset;
    Fraction meter_noise;
    HiddenErrors errors;  ///< Those of the camera, and all that are stated.
};

}  // namespace lightbench::virtual_bench
