#pragma once

#include "daemon/analysis/analysis.hpp"
#include "daemon/loop.hpp"
#include "daemon/store/store.hpp"
#include "sim/twin/twin.hpp"

namespace lightbench::daemon::exchange {

/// A run that is made from frames at hand, checked and ready to compute.
struct DerivedRun {
    store::Run run;
    FileSet::Contents files;
    std::map<std::string, SensorFormat> cameras;
    Analyses analyses;
    /// Those with no id are stored with the run, and hold for it alone.
    calibration::Records records;
    /// Gives what the bench gave for each of the planned points, in order.
    std::function<Observation(std::int64_t point, store::Columns& columns)> observe;
};

/// `path` is a table of captures, or the folder that holds it. It calibrates from them where it has to.
DerivedRun plan_import(const std::filesystem::path& path, const std::string& name, twin::Twin& twin);

/// Who asked for a run, and how to tell them of it as it grows.
struct Requester {
    std::string client;
    std::function<void(const store::Run&)> tell;
};

/// Stores the run and computes it. If telling throws, or a point does, the run stops there.
void compute(const DerivedRun& derived, store::Store& store, const Loop& loop, const Requester& requester);

/// It calls its argument now and then, which throws once the run is to stop. It may return a warning for the run.
using Work = std::function<std::optional<Error>(const std::function<void()>&)>;

/// Does the work of a stored run that needs no bench, and gives the run its status however that ends.
void conduct(store::Store& store, store::RunId run, const Requester& requester, const Work& work);

/// Stores records as made and used by `run`.
void keep_records(store::Store& store, store::RunId run, std::vector<calibration::Record> records,
                  const calibration::Conditions& depends_on);

}  // namespace lightbench::daemon::exchange
