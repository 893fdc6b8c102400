#pragma once

#include "common/image_file.hpp"
#include "daemon/exchange/derived_run.hpp"
#include "daemon/exchange/setup.hpp"
#include "daemon/experiments/imager/comparing.hpp"

namespace lightbench::daemon::exchange {

/// A row of the table of captures.
struct CaptureRow {
    Place place;
    std::filesystem::path file;
    Duration exposure;
    std::optional<std::size_t> page;  ///< Counted from 0. With none, the pages of the file are averaged.
    std::optional<bool> held_out;
    PointKind kind = PointKind::measure;
    std::optional<LitScene> lit;  ///< Set if it is compared.
    std::vector<std::pair<store::Column, store::Cell>> cells;
};

/// Reads the rows' frames. It keeps the last file, since the planes of a stack are pages of one.
class FrameReader {
public:
    explicit FrameReader(Setup setup) : setup_(std::move(setup)) {}

    const Setup& setup() const { return setup_; }
    std::vector<Frame> read(const CaptureRow& row);
    /// A frame of the black level that the setup or the row's file gives. Null if neither does.
    Pixels black(const CaptureRow& row);

private:
    Setup setup_;
    std::filesystem::path path_;
    ImageFile pages_;
};

/// The folder's own calibrations, checked against its frames. Where it has none, the bench's procedures run on the
/// dark captures and those of the calibration object.
calibration::Records calibrate_from(const std::vector<CaptureRow>& rows, FrameReader& frames, twin::Twin& twin);

}  // namespace lightbench::daemon::exchange
