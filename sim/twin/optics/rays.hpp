#pragma once

#include "sim/twin/optics/transfer_law.hpp"

namespace lightbench::twin {

/// The geometry of the rays that cross a space. Lengths are in metres, and spatial frequencies in cycles per metre.
class Rays {
public:
    /// How far an objective blurs a point, in units of one over its highest frequency.
    static constexpr double rings_that_matter = 16;

    /// `pupil` is the highest frequency that an objective at its end takes.
    explicit Rays(const Space& space, double pupil = HUGE_VAL);

    /// Whether a wave's direction follows from where it starts and ends. It does not across a few wavelengths, where
    /// evanescent waves survive, nor where a negative gap in one medium undoes part of another, nor
    /// through an objective, whose rim diffracts.
    bool are_geometric() const { return geometric_; }
    /// The highest frequency that gets across.
    double highest_frequency() const { return highest_; }
    double length() const { return length_; }

    /// How far to the side a wave can travel; infinite at grazing angles.
    double travel(double frequency) const;
    /// The frequency along one axis of the ray that travels `along` that axis and `across` it.
    double frequency(double along, double across) const;
    /// The width of a Fresnel zone round a ray that travels so far: the scale on which rays blur.
    double zone(double travel) const;
    /// By how many wavelengths a ray that travels so far lags the axial one, at most.
    double lag(double travel) const;

private:
    Space space_;
    double length_ = 0;
    double cutoff_ = HUGE_VAL;
    double highest_ = HUGE_VAL;
    double paraxial_zone_squared_ = 0;
    double least_zone_ = 0;
    bool geometric_ = true;
};

}  // namespace lightbench::twin
