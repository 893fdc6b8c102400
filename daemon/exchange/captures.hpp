#pragma once

#include "daemon/exchange/derived_run.hpp"
#include "daemon/exchange/setup.hpp"

namespace lightbench::daemon::exchange {

/// A row of the table of captures.
struct CaptureRow {
    Place place;
    std::filesystem::path file;
    Duration exposure;
    RawPoint point;  ///< Without its frames.
};

/// The pages of a file are the frames that its point averages.
std::vector<Frame> read_frames(const CaptureRow& row, const Setup& setup);

/// Runs the bench's own procedures, on the dark captures and those of the calibration object.
calibration::Records calibrate_from(const std::vector<CaptureRow>& rows, const Setup& setup, twin::Twin& twin);

}  // namespace lightbench::daemon::exchange
