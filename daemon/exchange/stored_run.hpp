#pragma once

#include "calibration/stored_captures.hpp"
#include "daemon/store/reader.hpp"

// A stored run as the source of another: its captures, and the calibrations that hold for them.
namespace lightbench::daemon::exchange {

/// The run itself; or, for a fit, which has no frames, the run that was fitted.
store::Run run_with_frames(store::Reader& reader, store::RunId run);

using FrameSource = std::function<std::vector<Frame>(std::int64_t point)>;

/// For each point, those of the last dark point before it, if there is one. `reader` must outlive the result.
FrameSource dark_frames_of(store::Reader& reader, store::RunId run, const std::string& camera);

struct StoredCaptures {
    std::vector<calibration::StoredCapture> captures;
    std::vector<std::int64_t> points;  ///< One for each capture.
};

/// The compared points of a run that are not rejected. Of a wafer's copies, it takes those of one. `reader` must
/// outlive the result.
StoredCaptures captures_of(store::Reader& reader, store::RunId run, const std::string& camera);

calibration::Records records_used_by(store::Reader& reader, store::RunId run);

/// Brings the `records` of `run` up to date with the newest of the bench that hold for it as it then was.
void take_newest(store::Reader& reader, const store::Run& run, calibration::Records& records);

/// The key for `origin_of_frames`, in a reprocessed run's `bench` and among the conditions of a fit.
inline constexpr const char* frames_key = "frames";

/// The run that took or imported the frames that this one has, as "run 3".
std::string origin_of_frames(const store::Run& run);

/// What a fit of the run's frames depends on. No bench meets that, so it comes into force for those frames alone.
calibration::Conditions conditions_of_fit(const store::Run& run);

/// Puts the newest fit of the run's frames, with its registrations, in place of what `records` has.
void take_fit(store::Reader& reader, const store::Run& run, calibration::Records& records);

}  // namespace lightbench::daemon::exchange
