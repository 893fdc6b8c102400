#pragma once

#include "sim/twin/cache_key.hpp"
#include "sim/twin/optics/path.hpp"

namespace lightbench::twin {

/// Where a clear screen is wider than the light that matters, that light fades out, so that the grid can end there.
struct Taper {
    double end = HUGE_VAL;  ///< From the screen's centre.
    double width = 1;
};

/// Samples along one axis of a screen or the sensor, centred on it. Lengths are in metres.
struct Grid {
    /// How many samples either side of a point take part in interpolating there.
    static constexpr int taps = 12;

    int count = 0;
    double spacing = 0;
    /// At each sample, the middle of the band of spatial frequencies that matters there. Empty where that is zero.
    std::vector<double> carriers;
    Taper taper;

    double first() const { return -(count - 1) * spacing / 2; }
};

/// How one axis of a space is crossed.
struct Crossing {
    int in_period = 0;  ///< In samples of the plane before.
    int out_period = 0;
    int half_band = 0;
    TransferLaw::Axis law{};
    double band_limit = HUGE_VAL;  ///< The frequency by which the band fades out, where it is cut short.
    /// Above zero, the transfer is a `windowed_transfer`, whose kernel has so many samples in a period.
    int kernel_samples = 0;
};

/// The grids on which a path is computed.
struct Layout {
    std::vector<PerAxis<Grid>> grids;  ///< One for each screen, and last the sensor's.
    std::vector<PerAxis<Crossing>> crossings;
    PerAxis<Grid> sensor_field;  ///< The sensor's grid, with the carriers that its field has and its intensity lacks.
    double pupil = HUGE_VAL;     ///< The highest frequency that the objective takes; infinite if it stops nothing.
    /// The first grid is the first screen's own cells, whose spectrum repeats and so needs no interpolation.
    bool on_input_pixels = false;
    /// Above 1, the sensor's rows of samples are computed in so many passes, since they do not all fit in memory.
    int sensor_passes = 1;
    double full_density = 0;  ///< The samples per metre that every ray needs.
    bool is_complete = true;  ///< It has that density, so only the geometry limits its accuracy.
    double memory = 0;        ///< Bytes needed for an image. Infinite, and the rest not filled in, if absurdly many.
    double effort = 0;        ///< The bytes that it would need in one pass, which are a measure of its time too.
    double lag = 0;           ///< By how many wavelengths the longest ray that it carries lags the shortest.
};

/// The next length that FFT libraries do fastest.
double fast_length(double least);

/// The highest spatial frequency of the beam that lights the input, or a little more. Zero for a plain one.
double beam_band(const Path& path);

struct LayoutRequest {
    /// The layout carries every ray that joins one aperture to the next, unless that needs more samples per metre than
    /// this. Then it leaves out the steepest.
    double most_density;
    /// In bytes. A layout that needs more takes the sensor in passes, if that helps.
    double memory_limit;
    /// Whether it must serve as well for paths that differ by small errors of alignment.
    bool serves_nearby_paths;
};

std::shared_ptr<const Layout> plan_layout(const Path& path, const LayoutRequest& request, SharedCache& cache);

}  // namespace lightbench::twin
