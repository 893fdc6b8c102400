#pragma once

#include <cmath>

#ifdef __CUDACC__
#define LIGHTBENCH_ANY_PROCESSOR __host__ __device__ __forceinline__
#else
#define LIGHTBENCH_ANY_PROCESSOR inline __attribute__((always_inline))
#endif

namespace lightbench::twin {

/// Free space between two planes. The order of its media makes no difference. Lengths are in metres.
struct Space {
    static constexpr int most_media = 4;

    struct Slab {
        double length = 0;
        double cutoff = 1;  ///< The highest spatial frequency that travels: index over wavelength.
    };
    Slab slabs[most_media];
    long media = 0;
};

/// What free space does to each plane wave: the angular spectrum of the Rayleigh-Sommerfeld kernel. Waves that land
/// too far to the side to reach the next plane fade out, so that they cannot wrap round the periodic grid.
struct TransferLaw {
    struct Axis {
        double frequency_step;
        double fade_end;  ///< The sideways travel at which nothing is left.
        double fade_width;
    };
    struct Value {
        float real;
        float imaginary;
    };

    Space space;
    Axis y;
    Axis x;
    /// An objective passes this, less `pupil_slope` times the frequency squared, as far as that is from 0 to 1.
    double pupil_level = 1;
    double pupil_slope = 0;

    /// `Media` is `space.media`, or more: empty slabs change nothing.
    template <int Media>
    LIGHTBENCH_ANY_PROCESSOR Value at(int ky, int kx) const {
        constexpr float two_pi = 6.283185307179586F;
        const double fy = ky * y.frequency_step;
        const double fx = kx * x.frequency_step;
        double turns = 0;
        float decay = 0;
        float travel_per_frequency = 0;
        for (int index = 0; index < Media; ++index) {
            const Space::Slab slab = space.slabs[index];
            const double fz_squared = slab.cutoff * slab.cutoff - fx * fx - fy * fy;
            const double fz = sqrt(fabs(fz_squared));
            const bool travels = fz_squared > 0;
            turns += travels ? slab.length * fz : 0;
            decay += travels ? 0 : static_cast<float>(fabs(slab.length) * fz);
            travel_per_frequency += travels ? static_cast<float>(slab.length) / static_cast<float>(fz) : 0;
        }
        const float travel = fabsf(travel_per_frequency);
        // The floor on the decay keeps subnormal numbers, which are slow, out of the transforms.
        const float size = kept(y, travel * static_cast<float>(fy)) * kept(x, travel * static_cast<float>(fx)) *
                           expf(-two_pi * fminf(decay, 4)) *
                           fminf(fmaxf(static_cast<float>(pupil_level - pupil_slope * (fx * fx + fy * fy)), 0), 1);
        const float phase = two_pi * static_cast<float>(turns - floor(turns));
        // Two sines vectorise, where a sine and a cosine would be merged into one scalar call.
        return {size * sinf(two_pi / 4 - phase), size * sinf(phase)};
    }

    /// Rises smoothly from 0 to 1 as `position` does.
    static LIGHTBENCH_ANY_PROCESSOR float smooth_step(float position) {
        const float t = fminf(fmaxf(position, 0), 1);
        return t * t * (3 - 2 * t);
    }

    /// The share that is left after so much sideways travel.
    static LIGHTBENCH_ANY_PROCESSOR float kept(const Axis& axis, float travel) {
        return smooth_step((static_cast<float>(axis.fade_end) - travel) / static_cast<float>(axis.fade_width));
    }
};

}  // namespace lightbench::twin
