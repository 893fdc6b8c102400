#pragma once

#include <Eigen/Core>

#include "common/cache.hpp"
#include "sim/twin/fit/unknowns.hpp"
#include "sim/twin/optics/solver.hpp"

namespace lightbench::twin {

/// How closely one stage of the fit looks.
struct Stage {
    enum class Detail {
        outline,  ///< Where the light goes. Derivatives are taken on a coarse grid, and fine terms stay as they are.
        speckle,  ///< Every ray, and every term but the rounding and the blur.
        pixels,   ///< Also the blur, in the finest bins.
        exact,    ///< Also the rounding, the whole band, and light that has been through the reliefs as they now are.
    };

    int binning = 1;
    std::vector<std::size_t> captures;
    Detail detail = Detail::outline;

    bool is_finest() const { return detail >= Detail::pixels; }
    bool is_exact() const { return detail == Detail::exact; }
};

/// The fit as least squares. Residuals and derivatives are by capture, in the stage's order.
class Problem {
public:
    using Residuals = std::vector<Eigen::VectorXf>;
    /// Of each capture's prediction: a column for each unknown, and for the wavelength last.
    using Jacobian = std::vector<Eigen::MatrixXf>;

    Problem(const Design& design, std::span<const Capture> captures, const Twin& twin, const FitOptions& options,
            Unknowns unknowns);

    const Unknowns& unknowns() const { return unknowns_; }
    std::span<const Capture> captures() const { return captures_; }
    /// The finest detail that the device can put in an image.
    Length detail() const { return detail_; }
    /// The sensor's pitch, as the light meets it before any objective.
    Length pixel() const;
    /// The change in an unknown that the twin's own small errors can mimic.
    double resolution(int unknown) const;

    /// Whether any relief is thick enough for `use_slices` to matter.
    bool has_slices() const;
    /// Whether exact predictions take each capture's own light through the reliefs, which takes seconds.
    void use_slices(bool use) { uses_slices_ = use; }
    bool uses_slices() const { return uses_slices_; }

    Residuals residuals(const Eigen::VectorXd& values, const Stage& stage) const;
    /// The column for the wavelength is per standard error, and is filled only for an exact stage.
    Jacobian jacobian(const Eigen::VectorXd& values, const Stage& stage) const;
    /// The capture as the twin predicts it, exactly.
    Image predict(const Capture& capture, const Errors& errors) const;
    /// Likewise, but for one wavelength, and with the reliefs as they were at the start.
    Image predict_quickly(const Capture& capture, const Errors& errors) const;

private:
    Design system_for(const Capture& capture, const Errors& errors) const;
    /// With the reliefs that `errors` give, and the light already taken through them.
    ReliefBasis basis_for(const Capture& capture, const Errors& errors) const;
    /// One that many nearby errors share, so that a change of grid is not taken for a change of image.
    std::shared_ptr<const Layout> layout_for(const Capture& capture, const Errors& errors, double density) const;
    Image light_for(const Capture& capture, const Errors& errors) const;
    Eigen::MatrixXf jacobian_of(const Capture& capture, const Eigen::VectorXd& values, const Stage& stage) const;
    /// In units of the unknown.
    double probe(int unknown, const Capture& capture, int binning) const;

    const Design& design_;
    std::span<const Capture> captures_;
    Solver& solver_;
    const FitOptions& options_;
    Unknowns unknowns_;
    Length detail_;
    double density_;
    bool uses_slices_;
    mutable Cache<std::tuple<const Capture*, bool, Errors>, Image> predictions_{32};
};

}  // namespace lightbench::twin
