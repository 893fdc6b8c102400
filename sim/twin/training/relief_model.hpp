#pragma once

#include "sim/twin/optics/interpolation.hpp"
#include "sim/twin/training/spec.hpp"

namespace lightbench::twin {

/// One layer's trainable numbers, and Adam's memory of them.
///
/// They are maps of several coarsenesses, whose sum is an angle: coarse maps let lenses form in few steps. An etched
/// layer's height is the sine of that angle, which keeps it within its levels. A phase layer's phase is pi times it.
class ReliefModel {
public:
    ReliefModel(const Layer& layer, const ReliefRules& rules, Draws& draws);

    Relief relief(bool quantised);
    /// One step of Adam, from the derivative with respect to the last `relief`. It passes straight through rounding.
    /// Steps count from 1.
    void descend(const Image& gradient, double learning_rate, int step);

    std::vector<std::span<std::byte>> state();

private:
    struct Map {
        int scale;
        Image values;
        Image mean;  ///< Of the gradient, and of its square.
        Image mean_square;
        PerAxis<BandBuffer<float>> to_features;
        PerAxis<BandBuffer<float>> from_features;
    };

    Layer::Kind kind_;
    std::optional<int> levels_;
    std::vector<Map> maps_;
    Image slopes_;  ///< Of the relief against the angle.
};

}  // namespace lightbench::twin
