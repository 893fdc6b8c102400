#pragma once

#include "calibration/procedures/procedures.hpp"
#include "calibration/reduction/locate.hpp"
#include "sim/twin/fit/fit.hpp"

// What the procedures that match frames to the twin have in common.
namespace lightbench::calibration {

/// Those of `all_views` that the bench has.
std::vector<View> views_of(const Optics& optics);

Scene scene_in(View view, const std::string& object, Length line);

/// Refuses an object that looks the same in a mirror, since it cannot show whether the sensor is mirrored.
void require_asymmetry(const Optics& optics, const std::string& name);

/// A corrected frame under one line, with what it shows.
struct Snapshot {
    Scene scene;
    Corrected corrected;
    Planes response;
};

Snapshot take_snapshot(const Context& context, Rig& rig, const Shot& shot);

/// Where the twin's prediction matches the frame best, however badly.
Located best_match(const Context& context, const Snapshot& snapshot, std::optional<Orientation> orientation,
                   std::optional<KnownRotation> rotation = {});

/// Refuses a frame that the twin's prediction matches nowhere.
Located locate_in(const Context& context, const Snapshot& snapshot, std::optional<Orientation> orientation);

/// Refuses a match that is too poor or too unsure to score captures by.
void require_sound(const Context& context, const Snapshot& snapshot, const Located& located);

/// A match that is sound.
Located register_snapshot(const Context& context, const Snapshot& snapshot, std::optional<Orientation> orientation);
/// Likewise. The `other` view of the same sensor gives its orientation, and a rotation to fall back on.
Located register_beside(const Context& context, const Snapshot& snapshot, const Located& other);

/// For the twin's fit, whose sensor terms then count from `near`.
twin::Capture as_capture(const Context& context, const Snapshot& snapshot, const Placement& near);

/// An error that is not finite is left out.
Record registration_record(const Context& context, View view, const Located& located);

}  // namespace lightbench::calibration
