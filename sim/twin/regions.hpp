#pragma once

#include "sim/twin/design.hpp"
#include "sim/twin/optics/interpolation.hpp"

namespace lightbench::twin {

/// A region, as the share of each of the output's pixels that it covers.
class RegionMask {
public:
    RegionMask(const Region& region, const OutputPlane& output);

    double sum_over(const Image& image) const;
    void add_to(Image& image, double value) const;

private:
    Band<float> y_;
    Band<float> x_;
};

/// One for each class.
std::vector<RegionMask> masks_of(const Design& design);
std::vector<double> energies_in(std::span<const RegionMask> masks, const Image& output);

}  // namespace lightbench::twin
