#pragma once

#include "calibration/reduction/placement.hpp"

namespace lightbench::calibration {

/// The top of the parabolas through the highest value, so that it does not matter where that lies within a pixel.
double peak_of(const Image& values);

/// Says how like a prediction a frame is, wherever on the sensor the light lies. It is quick enough for each step of
/// a search.
class Resemblance {
public:
    /// `prediction` is upright, on the sensor's pixels. Both images are binned by `binning`.
    Resemblance(const Image& prediction, int binning, std::span<const Orientation> orientations);

    /// The PCC of the square roots' detail, in the best place and orientation.
    double of(const Image& frame) const;

private:
    int binning_;
    double detail_;  ///< In bins.
    std::vector<Image> templates_;
};

}  // namespace lightbench::calibration
