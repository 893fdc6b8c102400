#pragma once

#include <mutex>

#include "daemon/analysis/analysis.hpp"
#include "daemon/engine/facilities.hpp"

namespace lightbench::daemon {

/// What the live view shows of one compared point.
struct LiveScores {
    std::vector<std::pair<std::string, double>> scores;
    store::NamedImages images;
};

/// From a table of one point.
LiveScores scores_of(const store::Table& point, store::NamedImages images);

/// Compares the frames of the live view as a run would. Its calls block, and are thread-safe.
class LiveComparison {
public:
    /// `given` has choices of the optics' selectors; the rest of the scene is read from the bench.
    LiveScores compare(const Facilities& facilities, const Frame& frame, const Settings& given);

private:
    struct Calibrated {
        calibration::Conditions conditions;
        calibration::Records records;
        std::shared_ptr<Analysis> comparison;
    };

    Calibrated calibrated(const Facilities& facilities, store::Reader& reader);

    std::mutex mutex_;
    Calibrated calibrated_;
    std::string calibrated_for_;  ///< Changes with anything that could change the calibrations in force.
};

}  // namespace lightbench::daemon
