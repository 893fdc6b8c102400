#pragma once

#include "calibration/procedures/fitting.hpp"
#include "calibration/stored_captures.hpp"

namespace lightbench::calibration {

struct StoredFitOptions {
    bool free_input = false;
    Length tuning_error;                  ///< Serves where the filter's tuning was not calibrated.
    std::function<void()> check_running;  ///< Called now and then. It may throw, to stop the fit.
};

struct StoredFit : BenchFit {
    /// For each capture of the fit, its name and its place among those that were offered.
    std::vector<std::string> names;
    std::vector<std::size_t> sources;
    /// The registrations and the record `twin`; or, of a fit that does not explain the captures, only its pictures.
    std::vector<Record> records;
};

/// Fits the twin to captures that were taken already, starting from the records of `context`. Of very many it takes an
/// even sample. Those that cannot be used are named among the ambiguities.
StoredFit fit_stored(Context context, std::span<const StoredCapture> captures, const StoredFitOptions& options);

}  // namespace lightbench::calibration
