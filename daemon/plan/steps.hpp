#pragma once

#include "daemon/plan/plan.hpp"

// What a plan asks of the bench at each point. The engine and the forecast both go by these.
namespace lightbench::daemon {

/// The sweep's settings at `at`, with the fixed ones, not yet expanded.
Settings settings_at(const Plan& plan, const Sweep::Coordinates& at);
/// Adds the highest amplitude for each filter that `settings` tune and give none, so that what an earlier run left in
/// it does not decide the brightness.
void add_amplitudes(const Catalog& catalog, Settings& settings);
/// Changes expanded settings to those of a dark frame.
void make_dark(Settings& settings);

/// Expands `settings`, and changes them as `kind` and the plan's parts need.
Step make_step(const Plan& plan, PointKind kind, Settings settings);
/// The step of one point of the plan's sweep. `at` is room to work in.
Step step_of_point(const Plan& plan, std::int64_t point, Sweep::Coordinates& at);
/// Adds what the plan's parts say of the step.
void describe(const Plan& plan, const Step& step, Observation& observation);

/// How the bench gets to some settings.
struct Transition {
    Settings run_up;  ///< Where axes go first, so that they reach their targets from the same side.
    Settings changes;
    Duration settle;
};

/// `applied` has what was last set of each parameter, by index, and is empty where that is not known.
Transition transition_to(const Plan& plan, const Settings& settings, const std::vector<Value>& applied);

/// What the operator has to do for this setting; empty if nothing.
std::string_view instruction_for(const Assignment& setting);

}  // namespace lightbench::daemon
