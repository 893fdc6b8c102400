#pragma once

#include "drivers/genicam/aravis.hpp"

namespace lightbench::drivers::genicam {

struct Feature {
    std::string name;
    std::string value;
    Place place;
};

/// Turns off whatever would alter raw values or their pitch, or change by itself.
void make_raw_and_steady(ArvCamera* camera);

/// Refuses a feature that the camera lacks, and a value that it does not take.
void set_feature(ArvCamera* camera, const Feature& feature);
/// Refuses one that has not kept its value.
void confirm_feature(ArvCamera* camera, const Feature& feature);

}  // namespace lightbench::drivers::genicam
