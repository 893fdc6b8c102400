#pragma once

#include <map>

#include "calibration/procedures/geometry.hpp"

// Fitting the twin to raw frames, whether a bench takes them now or a run has stored them.
namespace lightbench::calibration {

/// Of a filter whose tuning has not been calibrated.
inline constexpr Length usual_tuning_error = 0.5_nm;

/// The views with the device in.
std::vector<View> mounted_views(const Optics& optics);

/// Makes `record` the one of its subject.
void put(Context& context, const Record& record);

/// A record `twin` with no errors yet: it has the tuning and the stages' trims under which the fit will hold.
/// `tuning_error` serves where there is no record `tuning`.
Record unfitted_record(const Context& context, Length tuning_error);

/// For a fit that starts from the record `twin` of `context`.
twin::FitOptions options_from(const Context& context);

/// Has the guess move the object, and the sensor along with the object's image. `prefix` names the mounting.
void guess_sideways(twin::Errors& guess, const std::string& prefix, const twin::Design& design, twin::Offset move);

/// With the device out, a frame shows where the object lies from the sensor, but not which of them is off the
/// device's axis, nor which gap is wrong. These are the likely ways to share that out.
std::vector<twin::Errors> guesses_from(const Context& context, const Pose& bare);

/// One fit, from its frames to what a record keeps of it.
struct BenchFit {
    Placement near;  ///< Roughly where the sensor lies.
    std::vector<twin::Capture> captures;
    std::vector<Scene> scenes;  ///< One for each capture.
    twin::Fit fit;              ///< Its sensor terms say where the whole frame lies.
    std::map<View, Located> sensor;

    /// A frame with the device out belongs to the view that it was `mounted` for, whose object and sensor it shows.
    void add(const Context& context, const Snapshot& snapshot, View mounted);
    void run(const Context& context, const twin::FitOptions& options);

    /// The errors, and what else the twin needs to predict these captures again.
    void store_terms(Record& record) const;
    /// Some of the captures, with what the twin leaves of them.
    void store_pictures(Record& record) const;
    /// The terms that are withheld, and the ambiguities. They are to follow a record's summary.
    std::string notes() const;
};

/// "hook at 525 nm, forward".
std::string to_string(const Scene& scene);

}  // namespace lightbench::calibration
