#pragma once

#include "calibration/budget.hpp"
#include "calibration/procedure.hpp"

namespace lightbench::calibration {

/// On objects and lines that the fit does not use, as far as the bench has any.
Judge judge_for(const Brief& brief, std::function<void()> between_scores = {});

bool has_stage_for(const Optics& optics, const ErrorGroup& group);

/// Scores held-out captures under the fit in `brief`, and adds them, the error budget, a summary and a plot to its
/// `record`. Refuses a fit that does not carry over to them.
void appraise(const Brief& brief, Rig& rig, Record& record);

}  // namespace lightbench::calibration
