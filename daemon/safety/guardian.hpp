#pragma once

#include <filesystem>

#include "daemon/loop.hpp"
#include "daemon/safety/lights.hpp"

namespace lightbench::daemon {

/// The daemon's end of the guardian: a small process that turns the light off if the daemon dies or freezes,
/// and then halts its axes.
/// The heartbeat comes from the loop, so it stops if the loop does. A guardian that dies or freezes is replaced.
class Guardian final : public Lights::Guard {
public:
    /// Returns once the guardian is watching the gates of `notes`, and the axes of `movers`.
    Guardian(const Loop& loop, std::filesystem::path data, std::vector<LightNote> notes, std::vector<LightNote> movers);

    void report(bool may_be_lit) override;
    State state() const override;
    /// For a daemon that ends with its axes halted. Unless the last beat was dark, the gates' notes stay for the
    /// guardian to act on.
    void dismiss() const;

private:
    void start_process();
    void listen();
    void replace_if_gone();
    Task<> beat();

    std::filesystem::path data_;
    std::vector<LightNote> notes_;
    std::vector<LightNote> movers_;
    Descriptor line_;
    int process_ = 0;
    bool may_be_lit_ = false;
    bool has_answered_ = true;  ///< The present process has.
    bool start_failed_ = false;
    // Beats are counted in place of time, so that a daemon which was itself held up blames nobody.
    int beats_unanswered_ = 0;
    int beats_since_start_ = 0;
};

/// The guardian's own life. `notes` and `movers` are inherited descriptors. If standard input is a socket, the daemon's
/// heartbeat is on it; otherwise the daemon has gone already. Returns the exit status.
int guard(const std::filesystem::path& data, const std::vector<int>& notes, const std::vector<int>& movers);

}  // namespace lightbench::daemon
