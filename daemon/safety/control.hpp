#pragma once

#include "daemon/bench/bench.hpp"

namespace lightbench::daemon {

/// A client's request to command the bench. Make it as soon as the request arrives, since a stop cancels all that was
/// asked for before it.
struct Asker {
    std::string client;
    Duration asked = monotonic_now();
};

/// Who may command the bench: a run, or else one client. It lives on the loop.
class Control {
public:
    static constexpr Duration lease_time = 5_s;

    /// Told of a client whose light is being turned off, with the reason as the audit trail has it.
    using OnLapse = std::function<void(const std::string& client, const std::string& reason)>;

    Control(Bench& bench, OnLapse on_lapse);

    /// Runs a client's command, or refuses it. Light that it leaves on is held by a lease.
    Task<> command(Asker asker, Task<> action);
    /// Turns light off for anyone, unless a run is using it.
    Task<> turn_off(Settings gates);
    bool renew(const std::string& client, bool take);
    Task<> release(std::string client);
    /// A client that reads the bench is not idle. One whose light went off while it was has its next measurement
    /// refused, since it would take darkness for a result.
    void note_reading(const std::string& client, bool is_measurement);
    /// Ends any command and lease, and makes the bench safe. False if the light is not confirmed off.
    Task<bool> revoke(bool even_if_dark);
    /// Refuses every command from now on, for a daemon that is ending.
    void close();

    /// Refuses a run from one client while another has control by hand.
    void admit(const std::string& client) const;
    /// `client` has the lease that an adaptive run depends on.
    Task<> begin_run(store::RunId run, std::string client);
    void end_run();
    bool lease_lapsed() const;

    const std::string& holder() const;
    store::RunId run() const;

private:
    void refuse_during_run() const;
    bool holder_is_idle() const;
    Task<> watch_lease();

    Bench& bench_;
    OnLapse on_lapse_;
    Turnstile one_at_a_time_;
    std::string holder_;
    bool taken_ = false;  ///< The holder asked for control, and so keeps it without light.
    Duration expiry_;
    store::RunId run_ = 0;
    std::optional<Job> command_;
    bool command_began_lit_ = false;
    Duration revoked_;        ///< When control was last taken from whoever had it. Infinite once closed.
    Duration last_active_;    ///< When the holder last commanded or read the bench.
    std::string found_idle_;  ///< A client that has not yet heard that its light went off.
};

}  // namespace lightbench::daemon
