#pragma once

#include <functional>

#include "daemon/store/reader.hpp"

/// Data out and in. docs/exchange.md has the formats.
namespace lightbench::daemon::exchange {

/// Writes the points that the run has so far, whole or not at all, and replaces nothing. `format` is "csv", "hdf5" or
/// "tiff"; if it is empty, the extension decides.
void export_run(store::Reader& reader, store::RunId id, std::filesystem::path destination, std::string format);

// What the formats share.

/// As JSON: the run, its bench, calibrations and audit trail, and the text of its plan and bench file.
std::string provenance_of(store::Reader& reader, const store::Run& run);
/// In ISO 8601, UTC.
std::string iso_time(store::Timestamp time);

/// Hands over the run's points, some thousands at a time. Every table has `columns`, whatever the run gains meanwhile.
void for_each_block(store::Reader& reader, const store::Run& run, std::size_t columns,
                    const std::function<void(const store::Table&)>& take);
/// Whether only the daemon has a use for it.
bool is_private(const store::Column& column);

/// Quoted, and never a formula.
std::string csv_text(std::string_view text);
/// Undoes what `csv_text` did against formulas.
std::string_view without_formula_guard(std::string_view text);
std::string csv_cell(const store::Cell& cell);
/// "name (unit)".
std::string csv_heading(const std::string& name, Dimension dimension);

void write_csv(store::Reader& reader, const store::Run& run, const std::filesystem::path& path);
void write_nexus(store::Reader& reader, const store::Run& run, const std::filesystem::path& path);
/// A folder that `lightbench import` reads.
void write_captures(store::Reader& reader, const store::Run& run, const std::filesystem::path& folder);

}  // namespace lightbench::daemon::exchange
