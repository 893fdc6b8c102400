#pragma once

#include <span>

#include "calibration/record.hpp"
#include "common/sensor.hpp"

namespace lightbench::calibration {

/// A part of a frame. Its corner is even, so it has the frame's mosaic.
struct Window {
    int top = 0;
    int left = 0;
    Shape shape;
};

struct Corrected {
    Image rates;                    ///< Counts per second.
    Array2<std::uint8_t> unusable;  ///< Not 0 where a pixel clipped in any frame, or is defective and was filled in.
    double clipped = 0;             ///< The share of sound pixels that clipped in any frame.
    Duration exposure;              ///< Of one frame, on average.
    double faintest = 0;            ///< The least mean rate that can be told from a drifting dark level.
};

/// Takes the sensor's own marks off its frames: dark level, dark current, pixel gains and defects.
class Corrector {
public:
    /// Needs the record `dark`; uses `flat` and `gain` where they exist.
    Corrector(const SensorFormat& format, const Records& records);

    /// `frames` are averaged. Fresh `dark` frames, if any, replace the stored dark level.
    Corrected correct(std::span<const Frame> frames, std::span<const Frame> dark, const Window& window) const;
    Corrected correct(std::span<const Frame> frames) const { return correct(frames, {}, {0, 0, format_.shape}); }

private:
    SensorFormat format_;
    std::shared_ptr<const Record> dark_;
    std::shared_ptr<const Record> flat_;
    double saturation_ = 1 << 16;
};

/// Refuses an image with so many clipped pixels that its energy would be wrong.
void refuse_clipping(const Corrected& corrected);

}  // namespace lightbench::calibration
