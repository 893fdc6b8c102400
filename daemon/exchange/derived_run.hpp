#pragma once

#include "daemon/engine/analyst.hpp"

namespace lightbench::daemon::exchange {

/// A point whose frames exist already, before any result is computed from them.
struct RawPoint {
    std::vector<std::pair<store::Column, store::Cell>> cells;
    StepKind kind = StepKind::measure;
    std::vector<Capture> captures;
    std::optional<View> view;
};

/// A run that is made from frames at hand, checked and ready to compute.
struct DerivedRun {
    store::Run run;
    FileSet::Contents files;
    std::map<std::string, SensorFormat> cameras;
    std::string compared_camera;
    std::optional<calibration::Optics> optics;
    std::optional<ClassifierSource> classifier;  ///< In place of `optics`.
    /// Those with no id are stored with the run, and hold for it alone.
    calibration::Records records;
    /// Called for each of the planned points, in order.
    std::function<RawPoint(std::int64_t)> point;
};

/// `path` is a table of captures, or the folder that holds it. It calibrates from them where it has to.
DerivedRun plan_import(const std::filesystem::path& path, const std::string& name, twin::Twin& twin);

/// `reader` must outlive the result.
DerivedRun plan_reprocessing(store::Reader& reader, store::RunId parent, const std::optional<File>& design,
                             bool same_calibration);

/// Stores the run, and tells of it as it grows. If that throws, or a point does, the run stops there.
void compute(DerivedRun derived, store::Store& store, const Loop& loop, twin::Twin& twin, const std::string& client,
             const std::function<void(const store::Run&)>& tell);

/// Reads the column "kind".
StepKind kind_named(std::string_view name);

}  // namespace lightbench::daemon::exchange
