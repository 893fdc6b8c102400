#pragma once

#include "daemon/daemon.hpp"

namespace lightbench::daemon::console {

/// The frames of the live view. Its calls block, and are thread-safe.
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

private:
    /// Of one camera.
    struct Exposing {
        std::optional<Duration> setting;  ///< Under which the preview began.
        Duration guess;                   ///< For an automatic exposure.
        Duration judged_at;
    };

    Task<Shot> wait_for_shot(Instrument& camera, std::uint64_t after);
    void adjust_exposure(Instrument& camera, const Frame& frame);

    Daemon& daemon_;
    std::map<const Instrument*, Exposing> exposing_;  ///< On the loop.
};

}  // namespace lightbench::daemon::console
