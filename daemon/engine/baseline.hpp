#pragma once

#include "daemon/plan/plan.hpp"
#include "daemon/store/reader.hpp"

// The settings that a run found on the bench. They are provenance, and resuming restores those that the plan leaves
// alone.
namespace lightbench::daemon {

store::Event baseline_event(store::RunId run, const Settings& settings);
/// Empty if the run has not started.
Settings stored_baseline(store::Reader& reader, store::RunId run, const Catalog& catalog);

/// That a script changed settings of its adaptive run, which had this many points by then.
store::Event adjustment_event(store::RunId run, const std::string& client, std::int64_t points,
                              const Settings& changes);

/// What an adaptive run's script last asked for, with the plan's fixed settings, and without what they imply.
Settings last_request(store::Reader& reader, const store::Run& run, const Plan& plan);

}  // namespace lightbench::daemon
