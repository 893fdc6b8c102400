#pragma once

#include <functional>
#include <span>
#include <vector>

#include "calibration/reduction/correction.hpp"

namespace lightbench::calibration {

/// The mean of a point's frames less the mean of its dark frames, within a window. It is read a row at a time, since a
/// copy of a large frame would cost more than what is then computed from it. Places are in the frame's pixels.
class Counts {
public:
    /// The frames must outlive it. `dark` may be empty.
    Counts(std::span<const Frame> frames, std::span<const Frame> dark, const SensorFormat& format,
           const Window& window);

    const Window& window() const { return window_; }
    bool has_mosaic() const { return step_ == 2; }

    /// Beyond the window's edges, the window is mirrored. A pixel that has no value counts as the one before it.
    void read_row(int y, int left, std::span<float> row) const;
    /// The means of squares of `bin` pixels. A mosaic is first blurred into grey, by the weights 1, 2, 1 on each axis.
    Image grey(const Window& part, int bin) const;
    /// The standard deviation of a typical pixel.
    double noise(const Window& part) const;

    /// From now on, a pixel that stands far above all its neighbours has their value.
    void remove_hot_pixels();
    /// How many of the pixels that are `inside` clip in any frame, or have no value. Those that do so in the dark too,
    /// or were removed as hot, do not count.
    int count_clipped(const Window& part, const std::function<bool(int y, int x)>& inside) const;

private:
    struct HotPixel {
        int y = 0;
        int x = 0;
        float excess = 0;
    };
    struct Sample {
        double noise = 0;
        double floor = 0;  ///< The level of the darker parts.
    };

    /// Adds `weight` times a part of a row to `sums` or, if that is `fresh`, replaces what it has.
    void add_row(int y, int left, float weight, bool fresh, std::span<float> sums) const;
    Sample sample(const Window& part) const;
    std::span<const HotPixel> hot_pixels_in(int y) const;

    std::span<const Frame> frames_;
    std::span<const Frame> dark_;
    SensorFormat format_;
    Window window_;
    int step_;                   ///< To the next pixel of the same colour.
    std::vector<HotPixel> hot_;  ///< In reading order.
};

}  // namespace lightbench::calibration
