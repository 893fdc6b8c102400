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
    std::map<std::string, double> settings;  ///< Any further parameters, in SI units. They override the scene's.
    std::optional<Trim> trim;                ///< If left out, the calibrated one.
    std::optional<int> lag;                  ///< Frames to discard first; likewise.
    bool diffuser = false;
    std::optional<std::size_t> line_filter;               ///< Which of the optics' is in the beam.
    std::shared_ptr<const Array2<std::uint8_t>> pattern;  ///< For the projector, in place of the object.
    std::string task;                                     ///< If empty, the first, unless the shot is dark.
};

/// All that a procedure can reach of the bench. The engine implements it, so limits, safety and storage always apply.
class Rig {
public:
    virtual ~Rig() = default;
    /// Blocks until the frames are stored. Throws if the run fails or is aborted.
    virtual std::vector<Frame> measure(const Shot& shot) = 0;
    /// Likewise, for a parameter's value in SI units.
    virtual double read(const Shot& shot, const std::string& parameter) = 0;
    /// Turns the light off until the next shot. With an instruction, it also waits for the operator to follow it.
    virtual void rest(const std::string& instruction) = 0;
    /// The limit or keep-out zone that bars the way from here to the shot, as a clause. Nothing moves.
    virtual std::optional<std::string> obstacle(const Shot& /*shot*/) { return std::nullopt; }
    /// Throws if the run has been stopped. A long computation calls it now and then.
    virtual void check_running() = 0;
};

/// What a procedure is given: the bench, and what is known of it so far.
struct Context {
    Optics optics;
    Conditions conditions;
    Records records;
    std::vector<Length> wavelengths;  ///< The lines that the bench is to be calibrated for; never empty.
    twin::Twin& twin;
};

struct Procedure {
    std::string name;
    /// The records that it makes. None if the bench lacks what it needs, or if it runs only when asked for by name.
    std::vector<Subject> (*subjects)(const Context& context);
    /// Runs on a worker thread. With no sound answer it throws `Cause::calibration`, saying why.
    std::vector<Record> (*run)(const Context& context, Rig& rig);
};

/// In the order in which they depend on each other.
const std::vector<Procedure>& all_procedures();

}  // namespace lightbench::calibration
