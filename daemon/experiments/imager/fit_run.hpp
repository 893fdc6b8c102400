#pragma once

#include "daemon/exchange/derived_run.hpp"

namespace lightbench::daemon::exchange {

struct FitRequest {
    store::RunId run = 0;
    bool free_input = false;
    std::optional<Length> wavelength_error;  ///< Serves where the filter's tuning was not calibrated.
    std::string design_stem;                 ///< Unless it is empty, the outcome has the fitted design.
};

/// A fit as the command shows it.
struct FitOutcome {
    std::string json;
    std::string text;
    FileSet::Contents files;  ///< By name: the fitted design, and what goes with it.
};

/// Fits the twin to a run's captures. The new run has a point for each capture, and makes the records. It hands over
/// the outcome as soon as that is stored, and then throws if the model does not explain the captures.
void fit_run(const FitRequest& request, store::Store& store, twin::Twin& twin, const Requester& requester,
             const std::function<void(const FitOutcome&)>& deliver);

}  // namespace lightbench::daemon::exchange
