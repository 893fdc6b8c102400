#pragma once

#include "calibration/scene.hpp"
#include "common/yaml.hpp"

// The optics, as far as files alone tell them.
namespace lightbench::daemon {

/// The design, bandwidth and primaries, from the map that has those keys. `otherwise` serves if it has no design.
calibration::Optics read_optics(const yaml::Node& node, const twin::Design* otherwise = nullptr);
/// All that a bench file says. The sensor is left to the caller.
calibration::Optics optics_of_bench(const yaml::Node& bench);

Image read_object(const yaml::Node& node, Shape grid);
/// Names a design among a calibration's conditions.
std::string digest_of(const twin::Design& design);

}  // namespace lightbench::daemon
