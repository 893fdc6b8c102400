#pragma once

#include "calibration/record.hpp"
#include "daemon/report/html.hpp"

/// What a record of a fit says, as parts of the report. Each is empty where the record has nothing for it.
namespace lightbench::daemon::report {

/// The errors with their intervals: a table for the device, the bench and the mounting.
Html error_tables(const calibration::Record& record);

/// The terms that are withheld and why, and what else the captures leave open.
Html fit_notes(const calibration::Record& record);

/// Captures beside what the twin leaves of them. The record must have its arrays.
Html residual_gallery(const calibration::Record& record);

}  // namespace lightbench::daemon::report
