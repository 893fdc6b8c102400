#pragma once

#include "calibration/record.hpp"
#include "calibration/scene.hpp"

// What the calibrations change in how the bench is driven.
namespace lightbench::calibration {

/// Whether the functions here read this record.
bool adjusts_the_bench(const Subject& subject);

/// The conditions "camera.region" and "mounting" as the bench file gives them, on which the record `find` depends.
inline constexpr const char* whole_frame = "camera.frame";
inline constexpr const char* given_mounting = "mounting in the bench file";

/// The record `find` picks a region and moves the mounting, so a record that depends on those holds only with the one
/// that it was made after. These are the conditions `now`, as that record leaves them.
Conditions after_finding(const Records& records, Conditions now);

/// The alignment of the scene's direction, plus the slide's correction for its object. With the device out, the
/// object stays where it is forward.
Trim trim_for(const Optics& optics, const Records& records, const Scene& scene);

/// The name in the record `twin` of one stage's share of the alignment.
std::string trim_name(bool backward, std::size_t stage);

/// What is added to each of the wafer's stages for a copy. Nothing without the record `wafer`.
std::vector<Length> wafer_trim(const Optics& optics, const Records& records, const std::string& copy);

/// The name in the record `wafer` of a stage's correction for each unit of distance along another.
std::string wafer_slope_name(std::size_t stage, std::size_t along);

/// Where the layers' stages go for a task, by the record `layers`. Empty without one.
std::map<std::string, double> layer_positions(const Optics& optics, const Records& records, const std::string& task);
/// The name of the condition that holds a task's design and mounting.
std::string task_condition(const std::string& task);

/// How many frames the camera gives, after a change, before the first that shows it.
int frame_lag(const Records& records);

/// The share of the filter's full amplitude at which `line` is as strong as the weakest calibrated line is at full.
Fraction amplitude_for_equal_power(const Records& records, Length line);

}  // namespace lightbench::calibration
