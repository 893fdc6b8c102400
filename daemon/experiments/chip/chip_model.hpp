#pragma once

#include <cmath>
#include <optional>

#include "daemon/experiments/fibre/peaking.hpp"

namespace lightbench::calibration {

inline double decibels(double ratio) { return 10 * std::log10(ratio); }

struct Port {
    std::string name;
    Position at;                       ///< Of the fibre's stage, as drawn.
    std::optional<Length> wavelength;  ///< The one that it is for, where the design sorts wavelengths.
};

/// One device on a chip.
struct Structure {
    Position at;  ///< Of the chip's stage, as drawn.
    std::vector<Port> ports;
    twin::Design design;
    Conditions conditions;  ///< What its calibration depends on.
};

/// What a bench file says about a chip whose couplers a projector lights, and whose ports a fibre visits.
struct Chip {
    std::map<std::string, Structure> tasks;
    /// A straight waveguide, from a coupler that the middle pixel lights to one port. Losses are counted from it.
    Structure reference;
    std::array<std::string, 2> stage;  ///< The names of the axes that carry the chip.
    Fibre fibre;                       ///< Its axes hold the limits of their travel.
    Length reach;                      ///< How far from its drawn place a port is looked for.
    Length shortest;                   ///< The laser's range.
    Length longest;
    Power laser_power;  ///< While it is calibrated.
    std::optional<twin::Light> pulses;
    bool has_camera = false;
};

struct ChipShot {
    /// On the design's input grid. With none, every mirror is on.
    std::optional<Image> pattern;
    twin::Light light;  ///< With a bandwidth, the pulses.
    Position stage;
    Position fibre;
};

/// What calibration can reach of such a bench. The engine implements it, so limits, safety and storage always apply.
class ChipRig {
public:
    virtual ~ChipRig() = default;
    virtual Power read(const ChipShot& shot) = 0;
    /// With no exposure, an automatic one.
    virtual Frame look(const ChipShot& shot, std::optional<Duration> exposure) = 0;
};

/// The kinds of record. The reference has no key, and the others have the task's name.
inline constexpr const char* reference_kind = "reference";
inline constexpr const char* couplers_kind = "couplers";
inline constexpr const char* ports_kind = "ports";

/// Moves the chip until, on the camera, the couplers lie under the spots that `shot` shows.
class CouplerAligner {
public:
    CouplerAligner(const Chip& chip, ChipRig& rig) : chip_(chip), rig_(rig) {}

    /// Starts from the shot's position of the stage. Returns the aligned one, and its standard error.
    std::pair<Position, Length> align(ChipShot shot);

private:
    const Chip& chip_;
    ChipRig& rig_;
    /// How far the image moves, in columns and rows, for a metre of each axis. It is found once.
    std::optional<std::array<std::array<double, 2>, 2>> response_;
};

/// Aligns each structure, finds each port, and measures the reference and each port's response.
std::vector<Record> calibrate_ports(const Chip& chip, ChipRig& rig, const twin::Twin& twin);

/// What the meter reads behind the reference waveguide, above its background. Refuses light that was not calibrated.
Power reference_power(const Record& reference, const twin::Light& light, Power laser_power);

}  // namespace lightbench::calibration
