#pragma once

#include <Eigen/Core>

#include "sim/twin/fit/fit.hpp"

namespace lightbench::twin {

/// How closely one stage of the fit looks.
struct Stage {
    int binning = 1;
    std::vector<std::size_t> captures;
    bool careful = false;  ///< The slopes too are on the full grid.
    bool exact = false;    ///< The residuals have the whole band.
};

/// The fit as least squares. An unknown is counted in the size that such an error plausibly has, so that one weak
/// prior serves them all. Residuals are by capture, in the stage's order.
class Problem {
public:
    using Residuals = std::vector<Eigen::VectorXf>;
    /// Of each capture's prediction: a column for each unknown, and for the wavelength last.
    using Slopes = std::vector<Eigen::MatrixXf>;

    Problem(const Design& design, std::span<const Capture> captures, const Twin& twin, const FitOptions& options);

    const std::vector<ErrorTerm>& terms() const { return terms_; }
    /// The SI size of one unit of each unknown. Zero is the starting point.
    const Eigen::VectorXd& units() const { return units_; }
    Errors errors_at(const Eigen::VectorXd& unknowns) const;
    /// Those that `errors` leaves out are at the start.
    Eigen::VectorXd unknowns_for(const Errors& errors) const;
    /// The finest detail that the device can put in an image.
    Length detail() const { return detail_; }
    Length pixel() const;

    /// The change in an unknown that the twin's own small errors can mimic.
    double resolution(int unknown) const;

    Residuals residuals(const Eigen::VectorXd& unknowns, const Stage& stage) const;
    /// The column for the wavelength is per standard error, and is filled only for an exact stage.
    Slopes slopes(const Eigen::VectorXd& unknowns, const Stage& stage) const;
    /// The capture as the twin predicts it, exactly.
    Image predict(const Capture& capture, const Errors& errors) const;

private:
    Design system_for(const Capture& capture, const Errors& errors) const;

    double probe(const ErrorTerm& term, const Capture& capture, int binning) const;

    const Design& design_;
    std::span<const Capture> captures_;
    const Twin& twin_;
    const FitOptions& options_;
    std::vector<ErrorTerm> terms_;
    Eigen::VectorXd units_;
    Length detail_;
    double density_;
};

}  // namespace lightbench::twin
