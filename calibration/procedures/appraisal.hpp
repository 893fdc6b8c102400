#pragma once

#include "calibration/budget.hpp"
#include "calibration/procedure.hpp"

namespace lightbench::calibration {

/// On objects and lines that the fit does not use, as far as the bench has any.
Judge judge_for(const Context& context, std::function<void()> between_scores = {});
/// Each scene has one line.
Judge judge_for(const Context& context, std::span<const Scene> scenes, std::function<void()> between_scores);

/// Whether the device has layers, and its images are meant to look like its objects.
bool is_imager(const Optics& optics);

bool has_stage_for(const Optics& optics, const ErrorGroup& group);

/// Adds the error budget of the fit in `context` to its `record`, with its findings and a plot. `captured` are the mean
/// scores of forward captures of the cases that `judge` has.
void add_budget(const Context& context, const Judge& judge, const std::map<std::string, double>& captured,
                Record& record);

/// Scores held-out captures under the fit in `context`, and adds them, the error budget, a summary and a plot to its
/// `record`. Refuses a fit that does not carry over to them.
void appraise(const Context& context, Rig& rig, Record& record);

}  // namespace lightbench::calibration
