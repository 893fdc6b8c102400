#pragma once

#include <functional>

#include "sim/twin/backend/fourier.hpp"
#include "sim/twin/optics/interpolation.hpp"
#include "sim/twin/optics/relief_plan.hpp"

namespace lightbench::twin {

/// Carries light through an etched layer slice by slice, each point in its own medium: the wave propagation method.
/// It goes from and to the plane at half the relief's depth, on the CPU. Fields are the values of flat cells, with
/// `ReliefPlan::cells_per_feature` along each side of a feature.
///
/// Light strays only a few depths sideways, so the layer is done in overlapping tiles that fit a core's cache.
class Slices {
public:
    /// `from_air` says on which side the light arrives.
    Slices(const Layer& layer, const ReliefPlan& plan, Length wavelength, bool from_air);

    /// What leaves over what arrives, for a smooth wave that arrives like this.
    Field transmission(const Incidence& incidence) const;
    /// What leaves for any light. `arriving` holds its mean over each cell.
    Field cross(const Field& arriving) const;
    /// The derivatives of a loss with respect to the levels, from those with respect to `transmission`.
    Image relief_gradient(const Incidence& incidence, const Field& by_transmission) const;

private:
    class Tile;

    template <class Light>
    Field crossed(const Light& arriving) const;
    void for_each_tile(const std::function<void(Tile&)>& work) const;
    void tabulate(Length wavelength);

    Layer layer_;
    ReliefPlan plan_;
    bool from_air_;
    Shape cells_;
    double bin_sine_;  ///< The step in direction from one frequency of a tile to the next.
    int margin_;       ///< The samples at each edge of a tile that belong to its neighbours.
    int side_;         ///< Of a tile, in samples.
    PlaneTransform forward_;
    PlaneTransform inverse_;
    PlaneTransform cells_forward_;
    PlaneTransform cells_inverse_;
    PerAxis<Band<float>> to_samples_;  ///< From features, starting a margin before the layer's edge.

    float slices_per_level_;
    float slice_phase_;  ///< What a slice of glass adds to one of air, along the axis.
    Complex per_chord_;  ///< One over exp(j `slice_phase_`) - 1.
    // By spatial frequency:
    Buffer<Complex> through_air_;
    Buffer<Complex> glass_less_air_;
    Buffer<Complex> entry_;  ///< From the cells' spectrum to the samples', at the first slice.
    Buffer<Complex> exit_;
};

/// Those of a layer of the path's basis.
Slices slices_of(const Path& path, int layer);

}  // namespace lightbench::twin
