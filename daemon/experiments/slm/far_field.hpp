#pragma once

#include "daemon/experiments/slm/layout.hpp"

namespace lightbench::daemon::slm {

/// The field at a camera's pixels, from that on the coarse grid: a padded Fourier transform, and cubic splines between
/// its values. The light keeps its power. Thread-safe.
///
/// A derivative g with respect to a complex value u means that the cost changes by Re(conj(g) du).
class FarField {
public:
    struct Pass {
        Field field;  ///< Zero where the pixel is not `used`.
        /// Its slopes with respect to the frequencies along x and y.
        std::array<Field, 2> slopes;
    };

    /// `used` has the shape of the camera's image, and is zero at the pixels that are to be left out.
    FarField(const CoarseGrid& grid, const Pose& pose, const Image& used);

    Pass forward(const Field& near) const;
    /// Takes the derivative with respect to `Pass::field`, and gives that with respect to `near`.
    Field backward(const Field& gradient) const;

private:
    /// A pixel's four neighbours in the transform, along one axis.
    struct Taps {
        int first;
        std::array<float, 4> weights;
        std::array<float, 4> slopes;
    };
    struct Pixel {
        std::size_t index;
        Taps x;
        Taps y;
    };

    Shape near_;
    Shape padded_;
    Shape image_;
    std::vector<Pixel> pixels_;
    /// They undo the splines' smoothing, and move frequency zero to the middle of the transform.
    std::vector<float> row_factors_;
    std::vector<float> column_factors_;
};

}  // namespace lightbench::daemon::slm
