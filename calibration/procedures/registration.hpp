#pragma once

#include "calibration/procedures/procedures.hpp"
#include "calibration/reduction/locate.hpp"
#include "sim/twin/fit/fit.hpp"

// What the procedures that match frames to the twin have in common.
namespace lightbench::calibration {

/// The device-out view comes first: it shows the sensor's orientation whatever the device does.
std::vector<View> views_of(const Optics& optics);

Scene scene_in(View view, const std::string& object, Length line);

/// A frame under one line.
struct Sight {
    Scene scene;
    Corrected corrected;
    Planes response;
};

Sight take_sight(const Brief& brief, Rig& rig, const Shot& shot);

/// Refuses a frame that the twin's prediction matches nowhere.
Located locate_in(const Brief& brief, const Sight& sight, std::optional<Orientation> orientation);

/// For the twin's fit, whose sensor terms then count from `near`.
twin::Capture as_capture(const Brief& brief, const Sight& sight, const Placement& near);

Record registration_record(const Brief& brief, View view, const Located& located);

}  // namespace lightbench::calibration
