#pragma once

#include "calibration/dark_levels.hpp"
#include "daemon/analysis/analysis.hpp"

namespace lightbench::daemon {

/// Runs the analyses of one run on each of its points, in three stages. Those that need no earlier point run in the
/// second, side by side. The sequential ones, and any that read their outputs, run in the third.
class Pipeline {
public:
    explicit Pipeline(const Analyses& analyses);

    /// For a run that has points already.
    void recall(store::Reader& reader, store::RunId run);

    /// Gives the point's captures their dark frames. Call it for each point in order.
    void admit(Observation& observation);
    /// Thread-safe. Frames that no later analysis reads are let go.
    void compute(Observation& observation) const;
    /// Call it for each point in order.
    void conclude(Observation& observation) const;

    Duration time_to_compute(const Observation& observation) const;
    Duration time_to_conclude(const Observation& observation) const;

private:
    struct Darks {
        std::vector<Frame> latest;
        calibration::DarkLevels levels;
    };

    void remember_dark(const Capture& capture);

    Analyses concurrent_;
    Analyses sequential_;
    std::vector<std::string> read_in_sequence_;
    std::map<std::string, Darks> darks_;  ///< By camera.
};

}  // namespace lightbench::daemon
