#pragma once

#include "daemon/report/html.hpp"
#include "daemon/report/run_data.hpp"

/// The parts of a report. Each is empty where the run has nothing for it.
namespace lightbench::daemon::report {

/// A row of mean scores for each direction, under `score_headings`.
std::vector<std::vector<Html>> score_rows(const RunData& data);
std::vector<Html> score_headings();

/// The scores against each thing that was swept.
Html score_curves(const RunData& data);

/// Object, capture, twin and difference, with the two directions side by side.
Html comparison_gallery(store::Reader& reader, const RunData& data);

bool has_classified(const RunData& data);
/// In the order of their labels. A run over several tasks keeps each one's with its points.
std::vector<std::string> classes_at(const RunData& data, std::size_t row);
/// A row for each group of points that are scored together, without the run's own cell, which comes first.
std::vector<std::vector<Html>> accuracy_rows(const RunData& data);
Html accuracy_summary(const std::vector<std::vector<Html>>& rows);
/// Accuracy, confusion matrix, margins, and each class's energy beside the twin's.
Html classification_section(store::Reader& reader, const RunData& data);
/// Input, capture and twin for some of the classified points.
Html sample_gallery(store::Reader& reader, const RunData& data, const std::vector<std::size_t>& rows,
                    const std::vector<std::string>& classes);
/// Each port's transmission against the wavelength, in dB, beside the twin's.
Html port_spectra(const RunData& data);
/// The mean loss and isolation of each port, over the points that were meant for it.
Html port_losses(const RunData& data);

/// A few raw frames.
Html frame_gallery(store::Reader& reader, const RunData& data);

/// Each reading against the sweep, as curves or a map. The user's own results come first.
Html reading_plots(store::Reader& reader, const RunData& data);
/// The plots of the spectra and traces that are derived, or of those that are not.
Html array_plots(store::Reader& reader, const RunData& data, bool derived);

/// Of a run that fitted the twin: each capture's score and, in a focal stack, its distance.
Html fitted_captures(const RunData& data);

/// The fitted errors, what each costs and what is left over, from the newest record of a fit.
Html fit_section(store::Reader& reader, std::span<const store::CalibrationEntry> entries);

Html calibration_section(std::span<const store::CalibrationEntry> entries);

}  // namespace lightbench::daemon::report
