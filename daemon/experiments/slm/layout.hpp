#pragma once

#include <array>

#include "common/sensor.hpp"

// A phase modulator, a lens, and a camera in its focal plane. Frequencies on the modulator are in cycles a pixel.
namespace lightbench::daemon::slm {

using Levels = Array2<std::uint8_t>;

/// The bench as its file states it.
struct Layout {
    Shape pixels;
    Length pitch;
    int levels = 256;
    double two_pi = 256;  ///< The levels in one wave of delay. Negative where the delay falls as the level rises.
    Length wavelength;
    Length focal_length;
    SensorFormat sensor;

    /// The frequency that moves light by one pixel of the camera.
    double frequency_per_pixel() const { return sensor.pitch / focal_length * (pitch / wavelength); }
    /// The frequency that moves light by the width of one speckle.
    double speckle() const { return 1.0 / std::max(pixels.rows, pixels.columns); }
    /// The highest frequency whose light the calibration looks at.
    double reach() const;
    /// How many of the camera's pixels, along each side, the calibration takes as one.
    int binning() const;
    /// Refuses a bench on which the camera cannot see or resolve enough speckles.
    void require_calibratable() const;
};

/// Where the camera sits in the focal plane.
struct Pose {
    /// The column and the row on which light of frequency zero falls.
    std::array<double, 2> centre{};
    /// By rows. It takes columns and rows from there to frequencies along x and y.
    std::array<double, 4> matrix{};

    std::array<double, 2> frequency_at(double column, double row) const {
        const double x = column - centre[0];
        const double y = row - centre[1];
        return {matrix[0] * x + matrix[1] * y, matrix[2] * x + matrix[3] * y};
    }
    std::array<double, 2> pixel_of(std::array<double, 2> frequency) const;
    double determinant() const { return matrix[0] * matrix[3] - matrix[1] * matrix[2]; }
    /// The same pose, in pixels that are `factor` times as wide and share their first corner with the present ones.
    Pose rescaled(double factor) const;
};

/// Samples every few pixels of the modulator, and a little beyond its edges. They hold all light within the reach.
class CoarseGrid {
public:
    explicit CoarseGrid(const Layout& layout);

    Shape shape() const { return shape_; }
    /// In pixels.
    int step() const { return step_; }
    /// The pixel at which a sample lies, along an axis that has this many pixels and samples.
    double place(int sample, int pixels, int samples) const {
        return (pixels - 1) / 2.0 + step_ * (sample - (samples - 1) / 2.0);
    }
    /// Whether the sample lies on the modulator.
    bool covers(int row, int column) const;

    /// Of values at each pixel, with no light outside the modulator. Higher frequencies are filtered out.
    Field sampled(const Field& values) const;
    /// The values at each pixel.
    Image interpolated(const Image& samples) const;
    Field interpolated(const Field& samples) const;

private:
    Shape pixels_;
    int step_;
    Shape shape_;
};

}  // namespace lightbench::daemon::slm
