#pragma once

#include <mutex>

#include "daemon/daemon.hpp"

namespace lightbench::daemon::console {

/// The frames of the live view, and their comparison with the twin. Its calls block, and are thread-safe.
class Viewfinder {
public:
    struct Shot {
        Frame frame;  ///< With no pixels if none came in time.
        std::uint64_t number = 0;
        store::RunId run = 0;
    };

    explicit Viewfinder(Daemon& daemon) : daemon_(daemon) {}

    /// With no name, the bench's only one.
    Instrument& camera(const std::string& name) const;
    /// A frame whose number is over `after`, or with 0 a fresh one. During a run it is one that the run took.
    Shot next_shot(Instrument& camera, std::uint64_t after);
    /// `given` has choices of the optics' selectors; the rest of the scene is read from the bench.
    calibration::Comparison compare(const Frame& frame, const Settings& given);

private:
    /// Of one camera.
    struct Exposing {
        std::optional<Duration> setting;  ///< Under which the preview began.
        Duration guess;                   ///< For an automatic exposure.
        Duration judged_at;
    };
    struct Calibrated {
        Calibrated(Daemon& daemon, store::Reader& reader);

        calibration::Conditions conditions;
        calibration::Records records;
        calibration::Comparer comparer;
    };

    Task<Shot> wait_for_shot(Instrument& camera, std::uint64_t after);
    void adjust_exposure(Instrument& camera, const Frame& frame);
    std::shared_ptr<const Calibrated> calibrated(store::Reader& reader);

    Daemon& daemon_;
    std::map<const Instrument*, Exposing> exposing_;  ///< On the loop.
    std::mutex mutex_;
    std::shared_ptr<const Calibrated> calibrated_;
    std::string calibrated_for_;  ///< Changes with anything that could change that.
};

}  // namespace lightbench::daemon::console
