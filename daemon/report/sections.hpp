#pragma once

#include "daemon/report/html.hpp"
#include "daemon/report/run_data.hpp"

/// The parts of a report. Each is empty where the run has nothing for it.
namespace lightbench::daemon::report {

/// A few raw frames.
Html frame_gallery(store::Reader& reader, const RunData& data);

/// Each reading against the sweep, as curves or a map. Computed results come first.
Html reading_plots(store::Reader& reader, const RunData& data);
/// The same for the results that the user declared, and no others.
Html own_result_plots(store::Reader& reader, const RunData& data);
/// The plots of a spectrum or a trace.
Html array_plots(store::Reader& reader, const RunData& data, const Variable& variable);
/// A table for each fit over a sweep or a spectrum.
Html sweep_fit_tables(const RunData& data);

Html calibration_section(std::span<const store::CalibrationEntry> entries);

}  // namespace lightbench::daemon::report
