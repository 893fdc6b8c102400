#pragma once

#include "daemon/experiments/chip/chip_model.hpp"
#include "daemon/experiments/classifier/classification.hpp"

namespace lightbench::calibration {

/// Each port is a class, and its energy is the meter's reading there over the port's response. `twin` must outlive it.
std::shared_ptr<const Classifier> make_port_classifier(std::map<std::string, Structure> tasks, Records records,
                                                       const twin::Twin& twin);

}  // namespace lightbench::calibration
