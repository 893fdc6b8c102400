#pragma once

#include "daemon/bench/bench.hpp"

namespace lightbench::daemon {

/// Who may command the bench: a run, or else one client. It lives on the loop.
class Control {
public:
    static constexpr Duration lease_time = 5_s;

    /// `on_lapse` is told of a client whose lease ran out with its light on.
    Control(Bench& bench, std::function<void(const std::string&)> on_lapse);

    /// Runs a client's command, or refuses it. Light that it leaves on is held by a lease.
    Task<> command(std::string client, Task<> action);
    /// Turns light off for anyone, unless a run is using it.
    Task<> turn_off(Settings gates);
    bool renew(const std::string& client, bool take);
    Task<> release(std::string client);
    /// Ends any command and lease, and makes the bench safe. False if the light is not confirmed off.
    Task<bool> revoke(bool even_if_dark);

    /// Refuses a run from one client while another has control by hand.
    void admit(const std::string& client) const;
    /// `client` has the lease that an adaptive run depends on.
    Task<> begin_run(store::RunId run, std::string client);
    void end_run();
    bool lease_lapsed() const { return monotonic_now() > expiry_; }

    const std::string& holder() const { return holder_; }
    store::RunId run() const { return run_; }

private:
    void refuse_during_run() const;
    Task<> watch_lease();

    Bench& bench_;
    std::function<void(const std::string&)> on_lapse_;
    Turnstile one_at_a_time_;
    std::string holder_;
    bool taken_ = false;  ///< The holder asked for control, and so keeps it without light.
    Duration expiry_;
    store::RunId run_ = 0;
    std::optional<Job> command_;
    bool command_began_lit_ = false;
    int revocations_ = 0;
};

}  // namespace lightbench::daemon
