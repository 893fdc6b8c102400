#include "sim/twin/optics/rays.hpp"

#include <algorithm>
#include <span>

namespace lightbench::twin {
namespace {

std::span<const Space::Slab> slabs_of(const Space& space) {
    return {space.slabs, static_cast<std::size_t>(space.media)};
}

}  // namespace

Rays::Rays(const Space& space, double pupil) : space_(space) {
    constexpr double near_field_wavelengths = 10;
    double thickness_of_rarest = 0;
    for (const auto& slab : slabs_of(space)) {
        const double thickness = std::abs(slab.length);
        length_ += thickness;
        paraxial_zone_squared_ += thickness / slab.cutoff;
        if (slab.cutoff < cutoff_) thickness_of_rarest = thickness;
        cutoff_ = std::min(cutoff_, slab.cutoff);
        // A wave this far past the cutoff decays by exp(-2 pi).
        highest_ = std::min(highest_, std::hypot(slab.cutoff, 1 / thickness));
        geometric_ = geometric_ && slab.length * space.slabs[0].length > 0;
    }
    geometric_ = geometric_ && thickness_of_rarest * cutoff_ > near_field_wavelengths;
    if (std::isinf(pupil)) return;
    geometric_ = false;
    highest_ = std::min(highest_, 1.02 * pupil);
    least_zone_ = rings_that_matter / pupil;
}

double Rays::travel(double frequency) const {
    if (frequency >= cutoff_) return HUGE_VAL;
    double sum = 0;
    for (const auto& slab : slabs_of(space_)) {
        sum += std::abs(slab.length) * frequency / std::sqrt(slab.cutoff * slab.cutoff - frequency * frequency);
    }
    return sum;
}

double Rays::frequency(double along, double across) const {
    const double sign = space_.slabs[0].length > 0 ? 1 : -1;
    const double distance = std::sqrt(along * along + across * across);
    if (space_.media == 1) return sign * cutoff_ * along / std::sqrt(distance * distance + length_ * length_);
    if (distance == 0) return 0;
    double low = 0;
    double high = std::min(cutoff_, distance / paraxial_zone_squared_);
    for (int halving = 0; halving < 20; ++halving) {
        const double middle = (low + high) / 2;
        (travel(middle) < distance ? low : high) = middle;
    }
    return sign * high * along / distance;
}

double Rays::zone(double travel) const {
    const double paraxial = std::max(std::sqrt(paraxial_zone_squared_), least_zone_);
    const double oblique = paraxial * std::pow(std::hypot(1, travel / length_), 1.5);
    // At grazing angles the zone grows without bound, while ever less light goes there.
    return std::min(oblique, std::max(paraxial, travel / 3));
}

double Rays::lag(double travel) const {
    double densest = 0;
    for (const auto& slab : slabs_of(space_)) densest = std::max(densest, slab.cutoff);
    return densest * (std::hypot(length_, travel) - length_);
}

}  // namespace lightbench::twin
