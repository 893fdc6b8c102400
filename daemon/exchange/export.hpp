#pragma once

#include "common/csv_text.hpp"
#include "daemon/exchange/processed_images.hpp"
#include "daemon/store/salvage.hpp"

/// Data out and in. docs/exchange.md has the formats.
namespace lightbench::daemon::exchange {

/// Writes the points that the run has so far, whole or not at all, and replaces nothing. `format` is "csv", "hdf5" or
/// "tiff"; if it is empty, the extension decides. Of a damaged run it writes all that is sound, and then fails with a
/// list of the rest. Given a twin, it also computes the processed images at the sensor's resolution.
void export_run(store::Reader& reader, store::RunId id, std::filesystem::path destination, std::string format,
                twin::Twin* twin = nullptr);

// What the formats share.

/// As JSON: the run, its bench, calibrations and audit trail, and the text of its plan and bench file. It also
/// lists the damage that has been met, so it comes last.
std::string provenance_of(store::Salvage& stored);
/// In ISO 8601, UTC.
std::string iso_time(store::Timestamp time);

/// Of those that are sound.
store::Rejections rejections_of(store::Salvage& stored);
/// Hands over the images of each point that has any, and passes over those that are damaged.
void for_each_with_images(store::Salvage& stored, const ImageSource& source,
                          const std::function<void(std::int64_t point, const store::NamedImages&)>& take);
/// Those on the object's grid.
ImageSource stored_images_of(store::Salvage& stored);

/// Whether only the daemon has a use for it.
bool is_private(const store::Column& column);

std::string csv_cell(const store::Cell& cell);
/// "name (unit)".
std::string csv_heading(const std::string& name, Dimension dimension);

/// Each column of arrays gets a file of its own beside it.
void write_csv(store::Salvage& stored, const std::filesystem::path& path);
/// `sensor_images` may be empty.
void write_nexus(store::Salvage& stored, const std::filesystem::path& path, const ImageSource& sensor_images);
/// A folder that `lightbench import` reads.
void write_captures(store::Salvage& stored, const std::filesystem::path& folder, const ImageSource& sensor_images);

}  // namespace lightbench::daemon::exchange
