#pragma once

#include <Eigen/Core>

#include "daemon/experiments/slm/findings.hpp"

namespace lightbench::daemon::slm {

/// What the camera saw of one probe.
struct Sighting {
    Image light;   ///< Above the dark, in any unit that all probes share.
    Image weight;  ///< 1 where the pixel counts, and otherwise 0.
};

/// All that the fit varies.
struct Estimate : Findings {
    std::vector<double> gains;  ///< By probe, since the source may drift.
    double background = 0;      ///< Even stray light.
    /// The share of a pixel's light that each of its neighbours gets. The pixel's own width accounts for 1/24.
    double pixel_blur = 1.0 / 24;
};

/// The probes' transmissions on the coarse grid, to first order in the response and the crosstalk. This spares each
/// step of the fit the modulator's millions of pixels.
struct Transmissions {
    Transmissions(const CoarseGrid& grid, const std::vector<Levels>& probes, const twin::Modulator& modulator);

    /// The smooth changes of the response that are allowed: a column each, and a row for each level.
    Eigen::MatrixXf response_shapes;
    /// By probe, with a row for each sample. The first column is the transmission. The others are its derivatives with
    /// respect to the crosstalk along x and y, and to each of the response's shapes.
    std::vector<Eigen::MatrixXcf> terms;
};

/// What one round of the fit varies.
struct Stage {
    enum class Beam {
        free,    ///< Its real and imaginary parts. That has few false minima, but takes in noise.
        smooth,  ///< Its phase and the logarithm of its amplitude, which are kept smooth.
    };

    Beam beam;
    int intervals;  ///< Of the splines by which the beam changes, along the modulator's longer side.
    int steps;
    bool varies_crystal = true;
    bool varies_unmodulated = true;

    bool is_free() const { return beam == Beam::free; }
};

/// How badly the captures are predicted, as a function of a change to an estimate. A change of 1 in any of its
/// numbers matters about as much as in any other.
class Misfit {
public:
    struct Point {
        Eigen::VectorXf change;
        double cost = 0;
        Eigen::VectorXf gradient;
    };

    Misfit(const Layout& layout, const std::vector<Sighting>& sightings, const Transmissions& transmissions,
           Estimate start, const Stage& stage);

    Eigen::Index size() const { return scales_.size(); }
    /// Also stores each capture's prediction, where asked.
    Point at(Eigen::VectorXf change, std::vector<Image>* predictions = nullptr) const;
    Estimate changed_by(const Eigen::VectorXf& change) const;

private:
    enum Part { phase, brightness, crystal, camera, gains, sensor, unmodulated, parts };
    struct Share;
    struct State;

    template <class Vector>
    auto part(Vector& values, Part which) const {
        return values.segment(starts_.at(which), starts_.at(which + 1) - starts_.at(which));
    }
    void choose_scales(const Layout& layout);
    Share share_of(std::size_t probe, const State& state) const;

    CoarseGrid grid_;
    const std::vector<Sighting>& sightings_;
    const Transmissions& transmissions_;
    Estimate start_;
    Stage stage_;
    double stiffness_ = 0;
    double power_ = 0;  ///< Of all the captures.
    Image used_;
    std::vector<Eigen::ArrayXf> targets_;  ///< The roots of the captures.
    Eigen::MatrixXf down_;                 ///< Splines along y, a column each.
    Eigen::MatrixXf across_;
    Eigen::MatrixXf fine_down_;  ///< Likewise, for the unmodulated light.
    Eigen::MatrixXf fine_across_;
    std::array<Eigen::Index, parts + 1> starts_{};
    Eigen::VectorXf scales_;
};

}  // namespace lightbench::daemon::slm
