#pragma once

#include "calibration/record.hpp"
#include "daemon/analysis/observation.hpp"
#include "daemon/store/reader.hpp"

namespace lightbench::daemon {

/// What one point is expected to take.
struct Cost {
    Duration time;
    DataSize size;  ///< In the store, beyond its numbers.
};

/// Computes results from a point's readings. It touches no instrument, so a run, the live view and `reprocess` share
/// it. It sees every point, dark and reference points too, after the analyses whose outputs it reads.
class Analysis {
public:
    virtual ~Analysis() = default;

    /// The names of the results and cameras that it reads.
    virtual std::vector<std::string> inputs() const = 0;
    /// Its results. A name also stands for those that add a suffix such as "@525nm" to it.
    virtual std::vector<store::Column> outputs() const = 0;
    /// What it throws becomes the point's fault, and the point keeps its other values.
    virtual void compute(Observation& observation) = 0;

    /// True if it remembers earlier points. It then gets them one at a time, in order. Otherwise `compute` is called
    /// from several threads at once.
    virtual bool is_sequential() const { return false; }
    /// Brings that memory up to date with the points that a resumed run has already.
    virtual void recall(store::Reader& /*reader*/, store::RunId /*run*/) {}

    /// True if its results still hold what its inputs read in the dark, as a formula's do.
    virtual bool keeps_dark() const { return false; }
    /// True if only the last point of each pass has its results.
    virtual bool is_per_pass() const { return false; }

    // These are also asked before anything moves, of a point that has no readings yet.

    /// The calibrations without which it cannot serve this point.
    virtual std::vector<calibration::Subject> calibrations_for(const Observation& /*observation*/) const { return {}; }
    /// Refuses a point that it could not serve.
    virtual void check(const Observation& /*observation*/) const {}
    /// Anything that can take over a millisecond has to say so.
    virtual Cost cost(const Observation& /*observation*/) const { return {}; }
};

using Analyses = std::vector<std::shared_ptr<Analysis>>;

/// A column for an analysis's `outputs`.
inline store::Column result_column(std::string name, Dimension dimension = Dimension::number) {
    return {.name = std::move(name), .dimension = dimension, .derived = true};
}

/// The one among `outputs` that has this name, with or without its suffix, under the whole name.
store::Column column_for(std::string name, const std::vector<store::Column>& outputs);

}  // namespace lightbench::daemon
