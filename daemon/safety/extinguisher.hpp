#pragma once

#include <deque>
#include <filesystem>

#include "common/light_note.hpp"
#include "daemon/bench/instrument.hpp"
#include "daemon/loop.hpp"
#include "daemon/safety/handover.hpp"

namespace lightbench::daemon {

/// Turns off the gates of light notes where there is no daemon to do it, and settles each note that an instrument
/// confirms. It lends the ports to a daemon that is starting, and then goes on with what that one did not settle.
class Extinguisher {
public:
    /// `first_hand` notes come from a daemon or a bench file, and were not found in a folder that may be anyone's. Only
    /// for them is a driver's `command` run, and do the first tries open a port that another process has locked.
    Extinguisher(const std::filesystem::path& data, bool first_hand);

    void add(LightNote note);
    /// Its axes are halted beside the first tries, and never later: by then a move could be the next daemon's.
    void add_mover(LightNote note);
    /// Makes the drivers now, so that a fault shows before any light depends on them. It opens no port.
    void prepare();
    /// The gates' notes, for a daemon that went in the dark.
    void settle_all() const;
    /// Blocks until every note is settled, or for `limit`. Returns whether they all are.
    bool run(std::optional<Duration> limit = std::nullopt);

private:
    struct Target {
        LightNote note;
        Descriptor virtual_bench;
        std::shared_ptr<Instrument> prepared;
        int attempts = 0;
    };

    std::shared_ptr<Instrument> instrument_of(const LightNote::Gate& gate);
    bool all_settled() const;
    bool is_served() const;
    Task<> extinguish(Target& target);
    Task<> halt(LightNote mover);
    Task<> try_until(std::function<bool()> must_end);

    Loop loop_;
    drivers::Context context_;
    std::filesystem::path data_;
    bool first_hand_;
    Handover handover_;
    std::deque<Target> targets_;
    std::vector<LightNote> movers_;
    /// The processes that the daemon started for its drivers, which would otherwise end with it.
    std::vector<std::shared_ptr<void>> held_drivers_;
    Duration began_;
};

/// What `lightbenchd --lights-off` does: it turns off what the last daemon of `data` left, for as long as that takes,
/// and the sources and shutters that `bench` has now. Returns the exit status.
int turn_lights_off(const std::filesystem::path& bench, const std::filesystem::path& data);

}  // namespace lightbench::daemon
