#pragma once

#include "daemon/engine/engine.hpp"
#include "daemon/plan/forecast.hpp"

namespace lightbench::daemon {

struct Caller {
    std::string name;
    /// Checking can take long, and a run whose caller gave up meanwhile must not start.
    std::function<bool()> has_gone;
};

struct Accepted {
    store::RunId run = 0;
    Forecast forecast;
};

/// What `Intake::calibrate` takes on this bench.
std::vector<std::string> calibrations_of(const Bench& bench);

/// Checks what clients ask to run, stores it, and hands it to the engine. Its calls block, and are thread-safe.
class Intake {
public:
    /// With `follow_on`, resuming a run also lets the held runs follow it.
    Intake(const Facilities& facilities, Engine& engine, twin::Twin& twin, bool follow_on)
        : with_(facilities), engine_(engine), twin_(twin), follow_on_(follow_on) {}

    Forecast check(const File& plan) const;
    Accepted submit(const File& plan, const Caller& caller, bool adaptive);
    /// `name` is a procedure, or "all". Returns 0 if nothing is missing or stale.
    store::RunId calibrate(const std::string& name, std::vector<Length> wavelengths, const Caller& caller);
    void resume(store::RunId run, const Caller& caller);

    /// Adds steps to an adaptive run. Returns its first new point, and the one after the last.
    std::pair<std::int64_t, std::int64_t> request(store::RunId run, const std::string& client,
                                                  const std::vector<Settings>& steps);
    void finish(store::RunId run, const std::string& client);

    /// Those under which the bench would be calibrated now.
    calibration::Conditions conditions() const;

private:
    Settings present() const;
    std::shared_ptr<Plan> read_plan(const File& file, bool adaptive) const;
    /// These fill in the plan and the order's procedure, which stays empty if there is nothing to do.
    void prepare_fibre(Order& order, Plan& plan) const;
    void prepare_chip(Order& order, Plan& plan, bool only_if_due) const;
    void prepare_optics(Order& order, Plan& plan, const std::string& name, std::vector<Length> wavelengths) const;
    Forecast prepare(Order& order, bool adaptive) const;
    void start_comparing(Order& order) const;
    void start_classifying(Order& order) const;
    using SampleVisitor = std::function<void(const calibration::Sample&)>;
    /// `for_each` gives every sample to its argument.
    void check_samples(const Order& order, const std::function<void(const SampleVisitor&)>& for_each,
                       const calibration::Conditions& now) const;
    void check_scenes(const Order& order, const std::vector<calibration::Scene>& scenes,
                      const calibration::Conditions& now) const;
    void admit(const Caller& caller) const;
    void store_run(Order& order, const std::string& kind, std::int64_t planned_points);
    std::shared_ptr<Order> restore(const store::Run& run, const std::string& client) const;
    std::shared_ptr<Order> adaptive_order(store::RunId run, const std::string& client) const;

    Facilities with_;
    Engine& engine_;
    twin::Twin& twin_;
    bool follow_on_;
    std::mutex mutex_;  ///< Keeps two clients from queueing the same run.
};

}  // namespace lightbench::daemon
