#pragma once

#include "daemon/store/salvage.hpp"

/// Data out and in. docs/exchange.md has the formats.
namespace lightbench::daemon::exchange {

/// Writes the points that the run has so far, whole or not at all, and replaces nothing. `format` is "csv", "hdf5" or
/// "tiff"; if it is empty, the extension decides. Of a damaged run it writes all that is sound, and then fails with a
/// list of the rest.
void export_run(store::Reader& reader, store::RunId id, std::filesystem::path destination, std::string format);

// What the formats share.

/// As JSON: the run, its bench, calibrations and audit trail, and the text of its plan and bench file. It also
/// lists the damage that has been met, so it comes last.
std::string provenance_of(store::Salvage& stored);
/// In ISO 8601, UTC.
std::string iso_time(store::Timestamp time);

/// Whether only the daemon has a use for it.
bool is_private(const store::Column& column);

/// Quoted, and never a formula.
std::string csv_text(std::string_view text);
/// Undoes what `csv_text` did against formulas.
std::string_view without_formula_guard(std::string_view text);
std::string csv_cell(const store::Cell& cell);
/// "name (unit)".
std::string csv_heading(const std::string& name, Dimension dimension);

/// Each column of arrays gets a file of its own beside it.
void write_csv(store::Salvage& stored, const std::filesystem::path& path);
void write_nexus(store::Salvage& stored, const std::filesystem::path& path);
/// A folder that `lightbench import` reads.
void write_captures(store::Salvage& stored, const std::filesystem::path& folder);

}  // namespace lightbench::daemon::exchange
