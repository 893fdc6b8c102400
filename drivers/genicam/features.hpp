#pragma once

#include <vector>

#include "drivers/genicam/aravis.hpp"

namespace lightbench::drivers::genicam {

struct Feature {
    std::string name;
    std::string value;
    Place place;
};

/// Whether the camera has the feature, and would take a value for it now.
bool can_set(ArvCamera* camera, const std::string& name);
/// Whether the name of any of `features` has this `start`.
bool names_any(const std::vector<Feature>& features, std::string_view start);

/// Turns off whatever would alter raw values or their pitch, change by itself, or cut exposures short. It leaves alone
/// what the user has `chosen`.
void make_raw_and_steady(ArvCamera* camera, const std::vector<Feature>& chosen);

/// Refuses a feature that the camera lacks, and a value that it does not take.
void set_feature(ArvCamera* camera, const Feature& feature);
/// Refuses one that has not kept its value.
void confirm_feature(ArvCamera* camera, const Feature& feature);

}  // namespace lightbench::drivers::genicam
