#pragma once

#include "daemon/report/html.hpp"
#include "daemon/report/run_data.hpp"

/// The parts of a report. Each is empty where the run has nothing for it.
namespace lightbench::daemon::report {

/// A few raw frames.
Html frame_gallery(store::Reader& reader, const RunData& data);

/// Each reading against the sweep, as curves or a map. The user's own results come first.
Html reading_plots(store::Reader& reader, const RunData& data);
/// The plots of the spectra and traces that are derived, or of those that are not.
Html array_plots(store::Reader& reader, const RunData& data, bool derived);

Html calibration_section(std::span<const store::CalibrationEntry> entries);

}  // namespace lightbench::daemon::report
