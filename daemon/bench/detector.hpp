#pragma once

#include "daemon/analysis/analysis.hpp"
#include "daemon/bench/catalog.hpp"

namespace lightbench::daemon {

/// How a detector is to measure one point.
struct Acquisition {
    int average = 1;
    int lag = 0;                         ///< Stale frames to discard first.
    bool may_search = true;              ///< False in the dark, where an automatic exposure stays as it was.
    std::optional<SensorFormat> region;  ///< Of a camera's frames, in place of the detector's `format`.
};

/// What a detector gave for one point. A run keeps one for each detector, from point to point.
struct Reading {
    store::Cell value;  ///< A number or an array. Empty if it is absent, or if there are frames instead.
    store::Cell error;  ///< The standard error of an average.
    std::vector<Frame> frames;
    std::optional<Error> absence;  ///< Why there is no value.
    std::string flaw;              ///< Why an array lacks some of its values.
    Duration exposure_guess;       ///< Where the next search for an automatic exposure starts.
};

/// Something that a plan can `measure`. It describes its readings, takes them, and says what that costs.
class Detector {
public:
    virtual ~Detector() = default;

    /// Replaces what `reading` holds. Its measurement begins after this call.
    virtual Task<> take(Acquisition acquisition, Reading& reading) const = 0;
    /// `values` has each parameter's setting, by index.
    virtual Cost cost(int average, const std::vector<Value>& values) const = 0;

    /// That of its column, or of its camera.
    const std::string& name() const { return column ? column->name : instrument->name(); }
    /// Of the standard error of an average.
    store::Column error_column() const;

    Instrument* instrument = nullptr;
    // One of these is set.
    std::optional<store::Column> column;  ///< For a number or an array.
    std::optional<SensorFormat> format;   ///< For frames.
    const Parameter* exposure = nullptr;  ///< An array's, which every point stores with it.
    /// For which each point is to occupy a worker. Ideal devices stand in for an analysis with it.
    Duration analysis_time;
};

using Detectors = std::vector<std::unique_ptr<const Detector>>;

Detectors detectors_of(const Catalog& catalog, const Instruments& instruments);
/// A camera that gives only this `region` of its frames.
std::unique_ptr<const Detector> detector_of_region(const Catalog& catalog, Instrument& camera,
                                                   const SensorFormat& region);

}  // namespace lightbench::daemon
