#pragma once

#include "daemon/plan/readout.hpp"

namespace lightbench::daemon {

/// For a bench with a `chip`: within each point, the fibre visits every port of the task's structure.
std::shared_ptr<const Readout> make_port_readout(const ChipSetup& setup);

std::shared_ptr<const calibration::Classifier> classifier_of_ports(const ClassifierSource& source,
                                                                   const calibration::Records& records,
                                                                   const twin::Twin& twin);

}  // namespace lightbench::daemon
