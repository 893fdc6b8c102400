#pragma once

#include <initializer_list>

#include "calibration/procedure.hpp"
#include "calibration/reduction/correction.hpp"
#include "calibration/uncertainty.hpp"

namespace lightbench::calibration {

extern const Procedure lag_procedure;
extern const Procedure dark_procedure;
extern const Procedure gain_procedure;
extern const Procedure flat_procedure;
extern const Procedure colour_procedure;
extern const Procedure power_procedure;
extern const Procedure tuning_procedure;
extern const Procedure polarizer_procedure;
extern const Procedure projector_procedure;
extern const Procedure stage_procedure;
extern const Procedure slide_procedure;
extern const Procedure twin_procedure;
extern const Procedure alignment_procedure;
extern const Procedure registration_procedure;
extern const Procedure layers_procedure;
extern const Procedure regions_procedure;
extern const Procedure wafer_procedure;

/// The most stale frames that a camera may give after a change.
inline constexpr int longest_lag = 6;

/// The subject of a procedure that makes one record, if it `applies`.
std::vector<Subject> sole_subject(const char* kind, bool applies = true);

/// Refuses a procedure for which the bench file's `optics` lacks `key`.
void require_key(bool present, const std::string& key, const std::string& meaning);

/// An empty record that depends on those of `conditions` that the bench has.
Record new_record(const Context& context, Subject subject, std::initializer_list<const char*> conditions);

/// The error of a procedure that has no sound answer.
Error unsound(std::string problem, std::string remedy);

/// The context's lines, each once.
std::vector<Length> rising_lines(const Context& context);
/// The middle one of the context's lines, for procedures that need only one.
Length middle_line(const Context& context);

/// The calibration object under `lines`; if `bare`, with the device out where that is possible.
Scene calibration_scene(const Context& context, std::span<const Length> lines, bool bare);

/// For reading another instrument, so the camera's frame is as short as can be.
Shot shot_for_reading(const Context& context, Length line, Fraction amplitude = 100_percent);

/// The evenest light that the bench gives by itself. It is white if it can be, since one line leaves some planes dim.
/// A dark shot or a rest takes a diffuser on a stage of its own out again.
Shot even_shot(const Context& context);

/// Refuses a frame of `scene` that holds no light.
void require_light(const Context& context, const Corrected& corrected, const Scene& scene);

/// Takes the shot and corrects it. Refuses one that clips, or that holds no light.
Corrected measure_light(const Context& context, Rig& rig, const Shot& shot);

/// The mean rate over the frame, however faint. A set exposure is halved for as long as the frame clips.
double measure_rate(const Context& context, Rig& rig, Shot& shot);

float median_of(std::span<const float> values);

}  // namespace lightbench::calibration
