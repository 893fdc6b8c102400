#pragma once

#include <functional>
#include <span>

#include "calibration/procedures/registration.hpp"

// Registering captures that were taken already, as in an import or a stored run.
namespace lightbench::calibration {

struct StoredCapture {
    Scene scene;
    std::string name;
    std::optional<bool> held_out;  ///< Where its user said.
    std::function<std::vector<Frame>()> frames;
    std::function<std::vector<Frame>()> dark;  ///< The latest dark frames before it, if there are any.
};

/// One for each line that was lit. Refuses a capture with no light, or one that clips widely.
std::vector<Snapshot> snapshots_of(const Context& context, const StoredCapture& capture);

/// The captures of one view that can register it, the best first: those of the calibration object, and of one line.
std::vector<const StoredCapture*> candidates_for(const Optics& optics, std::span<const StoredCapture> captures,
                                                 View view);

/// A registration for each view that the captures show, which keeps the orientation of any in `context`. Where none
/// is sound, the record has the cause in place of a placement, so that the frames can still be kept and fitted.
std::vector<Record> register_captures(const Context& context, std::span<const StoredCapture> captures);

/// A registration that holds no placement.
Record refused_registration(View view, const Error& cause);

}  // namespace lightbench::calibration
