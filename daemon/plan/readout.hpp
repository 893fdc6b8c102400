// How a bench tells classes apart. The engine knows a classifier only through these.
#pragma once

#include "calibration/classification.hpp"
#include "daemon/bench/bench.hpp"
#include "sim/twin/twin.hpp"

namespace lightbench::daemon {

/// A place at which a meter is read, within one point.
struct Visit {
    std::string name;
    Settings settings;  ///< Expanded.
};

/// The bench's side. Its settings are a step's, expanded.
class Readout {
public:
    virtual ~Readout() = default;

    virtual Instrument& detector() const = 0;
    /// Fills in what the sample says of its light. Refuses settings that leave that open.
    virtual void light(const Settings& settings, calibration::Sample& sample) const = 0;
    /// Corrects the settings by its own calibrations.
    virtual void align(Settings&, const calibration::Records&) const {}
    /// None where a camera sees every class at once.
    virtual std::vector<Visit> visits(const Settings&, const calibration::Records&) const { return {}; }
};

/// Refuses settings that leave the selector `task` open.
const std::string& task_chosen(const Settings& settings, const Parameter& task);

/// Refuses a bench that cannot classify.
std::shared_ptr<const Readout> readout_of(const Bench& bench);

/// What a classifier is made from. It needs no instruments, so that a stored run can be computed again.
struct ClassifierSource {
    yaml::Node bench;
    std::map<std::string, SensorFormat> cameras;
    std::optional<twin::Design> design;  ///< Stands in for every task's own.
    twin::ReliefOptics relief_model =
        twin::ReliefOptics::thick;  ///< If thin, so are the reliefs of the bench's designs.
};

std::shared_ptr<const calibration::Classifier> classifier_of(const ClassifierSource& source,
                                                             const calibration::Records& records, twin::Twin& twin);

}  // namespace lightbench::daemon
