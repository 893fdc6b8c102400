#pragma once

#include "daemon/exchange/reprocess.hpp"
#include "daemon/report/findings.hpp"

// The imager: it compares each capture with its object and with the twin.
namespace lightbench::daemon {

bool reprocess_compared(exchange::Reprocessing& reprocessing);

namespace report {

/// The suffixes of a run's scores. None if it compared nothing.
std::vector<std::string> scored_lines(const RunData& data);
/// "forward" or "backward"; empty where the bench has one mounting.
std::string_view direction_of(const RunData& data, std::size_t row);
/// The names that `direction_of` gives, in order.
std::vector<std::string_view> directions_in(const RunData& data);

void report_compared(const RunData& data, Findings& findings);
/// Object, capture, twin and difference, with the two directions side by side.
Html comparison_gallery(store::Reader& reader, const RunData& data);
/// Each object at each wavelength, in the colour of its light.
Html colour_grid(store::Reader& reader, const RunData& data);
/// Of a run that fitted the twin: each capture's score and, in a focal stack, its distance.
Html fitted_captures(const RunData& data);
/// The fitted errors, what each costs and what is left over, from the newest record of a fit.
Html fit_section(store::Reader& reader, std::span<const store::CalibrationEntry> entries);

}  // namespace report
}  // namespace lightbench::daemon
