#pragma once

#include <optional>

#include "calibration/record.hpp"
#include "calibration/scene.hpp"
#include "sim/twin/twin.hpp"

namespace lightbench::calibration {

struct Shot {
    Scene scene;                       ///< With no lines, a dark frame.
    std::optional<Duration> exposure;  ///< Automatic if left out.
    int frames = 1;
    std::map<std::string, double> settings;  ///< Any further parameters, in SI units.
};

/// All that a procedure can reach of the bench. The engine implements it, so limits, safety and storage always apply.
class Rig {
public:
    virtual ~Rig() = default;
    /// Blocks until the frames are stored. Throws if the run fails or is aborted.
    virtual std::vector<Frame> measure(const Shot& shot) = 0;
};

/// What a procedure starts from.
struct Brief {
    Optics optics;
    Conditions conditions;
    Records records;
    std::vector<Length> wavelengths;  ///< The lines that the bench is to be calibrated for; never empty.
    twin::Twin& twin;
};

struct Procedure {
    std::string name;
    /// The records that it makes.
    std::vector<Subject> (*subjects)(const Brief& brief);
    /// Runs on a worker thread. With no sound answer it throws `Cause::calibration`, saying why.
    std::vector<Record> (*run)(const Brief& brief, Rig& rig);
};

/// In the order in which they depend on each other.
const std::vector<Procedure>& all_procedures();

}  // namespace lightbench::calibration
