#pragma once

#include "calibration/comparison.hpp"
#include "daemon/analysis/analysis.hpp"

namespace lightbench::daemon {

/// What a compared point shows. The store keeps it in the column "scene".
struct LitScene {
    calibration::Scene scene;
    /// Points with the same text are lit alike, so that one with the device out is the others' reference.
    std::string lighting;
};

inline const store::Column scene_column{"scene", store::Role::about};
std::string to_text(const LitScene& lit);
LitScene parse_scene(const std::string& text);

/// Scores each capture of `camera` against its object and the twin. At a calibration point it measures drift instead.
std::shared_ptr<Analysis> make_comparison(std::string camera, calibration::Optics optics, calibration::Records records,
                                          twin::Twin& twin);

/// Follows a comparison, and gives each point its signal over that of its reference. With `has_references`, a point
/// that has none gets a fault.
std::shared_ptr<Analysis> make_efficiency(bool has_references);

/// The names and units of the results of both.
const std::vector<store::Column>& score_columns();

}  // namespace lightbench::daemon
