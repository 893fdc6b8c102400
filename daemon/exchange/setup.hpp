#pragma once

#include "calibration/scene.hpp"
#include "daemon/exchange/derived_run.hpp"

namespace lightbench::daemon::exchange {

/// What a folder of captures says of the bench that took them, in optics.yaml.
struct Setup {
    std::string camera = "camera";
    SensorFormat sensor;  ///< Its shape is that of the captures.
    bool padded = false;  ///< The values lie in the top bits of 16.
    std::optional<int> black;
    Unit unit;  ///< Of the values in the files, where they are floats.
    bool is_virtual = false;
    std::optional<calibration::Optics> optics;  ///< Without a design, nothing is compared.
    calibration::Records records;
};

Setup read_setup(const File& file, Shape frames);
/// As files that stand alone.
void write_setup(const Setup& setup, const std::filesystem::path& folder);

/// The key in a run's `bench` for a design file that stands in for the bench's own.
inline constexpr const char* other_design = "design.file";
/// Likewise, where that design's output only describes the sensor, so that the field stays the bench's own.
inline constexpr const char* own_field = "design.output";

/// Notes in the run that `design`, from `file`, stands in for the bench's own, and keeps its files.
void keep_design(DerivedRun& derived, const File& file, const twin::Design& design);

/// `other`, with the grid and the place of the output of `own`.
twin::Design with_field_of(const twin::Design& own, twin::Design other);

/// The optics that a run was compared under, from its own copies of the files, and the camera that they apply to.
std::pair<std::string, calibration::Optics> stored_optics(store::Reader& reader, const store::Run& run);

}  // namespace lightbench::daemon::exchange
