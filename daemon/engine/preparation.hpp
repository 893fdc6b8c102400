#pragma once

#include "daemon/engine/facilities.hpp"
#include "daemon/engine/prepared_run.hpp"
#include "daemon/plan/forecast.hpp"

// Makes a run ready for the engine, or refuses one that the bench or its calibrations cannot serve. Nothing moves and
// nothing is stored. These block, so they are for any thread but the loop's.
namespace lightbench::daemon {

struct Prepared {
    std::shared_ptr<PreparedRun> run;
    Forecast forecast;
};

Prepared prepare_plan(const Facilities& facilities, const File& file, bool adaptive);
std::shared_ptr<PreparedRun> prepare_resuming(const Facilities& facilities, const store::Run& run);
/// `name` is a procedure, or "all". Null if nothing is missing or stale.
std::shared_ptr<PreparedRun> prepare_calibration(const Facilities& facilities, const std::string& name,
                                                 std::vector<Length> wavelengths);

/// Refuses steps of an adaptive run that its analyses could not serve. The settings are whole, and not yet expanded.
void check_steps(const Facilities& facilities, const Plan& plan, const std::vector<Settings>& steps);

/// Those under which the bench would be calibrated now.
calibration::Conditions present_conditions(const Facilities& facilities);

}  // namespace lightbench::daemon
