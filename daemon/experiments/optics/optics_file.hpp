#pragma once

#include "calibration/record.hpp"
#include "calibration/scene.hpp"
#include "common/yaml.hpp"

// The optics, as far as files alone tell them.
namespace lightbench::daemon {

/// The design, bandwidth and primaries, from the map that has those keys. `otherwise` serves if it has no design.
calibration::Optics read_optics(const yaml::Node& node, const twin::Design* otherwise = nullptr);
/// All that a bench file says. The sensor is left to the caller.
calibration::Optics optics_of_bench(const yaml::Node& bench);

Image read_object(const yaml::Node& node, Shape grid);
/// Names a design among a calibration's conditions, and in what a run keeps of its bench. It says so where the twin
/// takes the design's reliefs as thick.
std::string digest_of(const twin::Design& design);

/// The model under which a run or a record was made, by the digests among its `conditions`.
twin::ReliefOptics relief_model_in(const calibration::Conditions& conditions);
/// Each makes thick reliefs thin if `model` is, and otherwise changes nothing.
calibration::Conditions under(twin::ReliefOptics model, calibration::Conditions conditions);
calibration::Optics under(twin::ReliefOptics model, calibration::Optics optics);

}  // namespace lightbench::daemon
