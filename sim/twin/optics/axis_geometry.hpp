#pragma once

#include "sim/twin/optics/layout.hpp"
#include "sim/twin/optics/rays.hpp"

namespace lightbench::twin {

struct Aperture {
    double centre;
    double half_width;
};

/// All that a layout depends on.
struct Outline {
    std::vector<PerAxis<Aperture>> planes;
    std::vector<Space> spaces;
    PerAxis<double> input_pixels;  ///< The cells of the first screen.
    double input_pitch;            ///< Zero where those cells cannot serve as its grid.
    double beam_band;  ///< The highest spatial frequency of the beam that lights the input, or a little more.
    double output_pitch;
    std::vector<double> turns;  ///< By plane: the sine of its turn from the one before, or a little more.
    std::vector<bool> sliced;   ///< By plane, as `Path::is_sliced`.
    double most_density;
    double wavelength;
    std::vector<std::vector<Lens>> lenses;  ///< By plane.
    std::vector<PerAxis<Taper>> tapers;     ///< By plane.
    std::vector<bool> windowed;             ///< By space: whether it is crossed by a `windowed_transfer`.
    double pupil = HUGE_VAL;                ///< As in `Layout`.
};

/// The rays between the planes, seen along one axis.
///
/// What a screen passes on is an integral, over its cells, of the arriving field times the kernel to the next plane.
/// Round any point that product holds only the frequencies of the rays that join the point to the two neighbouring
/// apertures. So samples need only be as dense as that local band is wide, wherever its middle lies.
class AxisGeometry {
public:
    AxisGeometry(const Outline& outline, int axis);

    /// In samples per metre.
    double needed_density(std::size_t plane) const;
    /// As near zero as the local band allows, since most light is deflected little.
    void set_carriers(std::size_t plane, Grid& grid) const;

protected:
    Aperture aperture(std::size_t plane) const { return outline_.planes[plane][axis_]; }
    /// The longest way sideways across a space, from one aperture to the other.
    double farthest(std::size_t space) const;
    /// Between apertures that are both many zones wide, the outermost rays carry little and need little margin.
    double zones_of_margin(std::size_t space) const;

    const Outline& outline_;
    int axis_;
    std::size_t sensor_;  ///< The last plane.
    std::vector<Rays> rays_;

private:
    struct Range {
        double low = 0;
        double high = 0;

        double width() const { return high - low; }
    };

    /// The frequencies, at `position` on `plane`, of the rays to or from a neighbouring plane.
    Range rays_between(std::size_t plane, double position, std::size_t other) const;
    /// Those that the plane's lenses add.
    Range deflection(std::size_t plane, double position) const;
    /// Those of the light that arrives there, on the plane's own axes.
    Range arriving(std::size_t plane, double position) const;
    double steepest_arriving(std::size_t plane) const;
};

}  // namespace lightbench::twin
