#pragma once

#include "sim/twin/twin.hpp"

namespace lightbench::virtual_bench {

/// The intensity on a sensor: `even` everywhere, plus `patch` with its corner at this pixel.
struct Rendering {
    Image patch;
    int top = 0;
    int left = 0;
    float even = 0;

    void mirror(int sensor_columns);
};

/// The width of the widest plane of a design as it is drawn.
Length widest_plane(const twin::Design& design);

/// The design's output is the sensor. Of one that is much larger than the planes' `width`, only the part that the
/// light mainly falls on is simulated.
Rendering render_on_sensor(const twin::Twin& twin, twin::Design design, const Image& input, const twin::Light& light,
                           Length width);
/// No patch has more pixels than this.
std::size_t most_pixels(const twin::Design& design, Length width);

}  // namespace lightbench::virtual_bench
