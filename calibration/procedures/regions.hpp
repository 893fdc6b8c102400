// What the procedures that calibrate a classifier, task by task, have in common.
#pragma once

#include "calibration/procedures/registration.hpp"

namespace lightbench::calibration {

std::vector<Subject> subject_for_each_task(const Context& context, const char* kind);
/// Those that lack the record `kind` or, if none does, all. So nobody is called to swap a part for nothing.
std::vector<const TaskOptics*> tasks_to_do(const Context& context, const char* kind);
/// Makes `record` the one of this kind for the task, and stale once the task's design or mounting changes.
void assign_to_task(Record& record, const Context& context, const char* kind, const TaskOptics& task);

/// The calibration object through the task's device, with the layers' stages at `positions`.
Snapshot snapshot_of_task(const Context& context, Rig& rig, const TaskOptics& task,
                          const std::map<std::string, double>& positions);
/// It gives the best match, however poor.
Located locate_task(const Context& context, const TaskOptics& task, const Snapshot& snapshot,
                    std::optional<Orientation> orientation);
/// Refuses a match that is too poor to classify by.
Record regions_record(const Context& context, const TaskOptics& task, const Located& located);

}  // namespace lightbench::calibration
