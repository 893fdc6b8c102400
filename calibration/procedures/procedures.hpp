#pragma once

#include <initializer_list>

#include "calibration/procedure.hpp"
#include "calibration/reduction/correction.hpp"

namespace lightbench::calibration {

extern const Procedure dark_procedure;
extern const Procedure colour_procedure;
extern const Procedure registration_procedure;

/// An empty record that depends on those of `conditions` that the bench has.
Record new_record(const Brief& brief, Subject subject, std::initializer_list<const char*> conditions);

/// The error of a procedure that has no sound answer.
Error unsound(std::string problem, std::string remedy);

/// The middle one of the brief's lines, for procedures that need only one.
Length middle_line(const Brief& brief);

/// The calibration object under `lines`; if `bare`, with the device out where that is possible.
Scene calibration_scene(const Brief& brief, std::span<const Length> lines, bool bare);

/// Takes the shot and corrects it. Refuses one that clips, or that holds no light.
Corrected measure_light(const Brief& brief, Rig& rig, const Shot& shot);

float median_of(std::span<const float> values);

}  // namespace lightbench::calibration
