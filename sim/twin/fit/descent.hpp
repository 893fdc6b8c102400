#pragma once

#include "sim/twin/fit/problem.hpp"

// The ways in which the fit lowers its cost.
namespace lightbench::twin {

/// A least-squares problem in brief: J'J, J'r and r'r. The first two include the wavelength, last.
struct NormalEquations {
    Eigen::MatrixXd matrix;
    Eigen::VectorXd gradient;
    double cost = 0;

    explicit NormalEquations(int unknowns);
    /// Adds `count` residuals, from `first` on.
    void add(const Eigen::MatrixXf& jacobian, const Eigen::VectorXf& residuals, Eigen::Index first, Eigen::Index count);
    NormalEquations& operator+=(const NormalEquations& other);
};

double cost_of(const Problem::Residuals& residuals);
Eigen::MatrixXd inverse_of(const Eigen::MatrixXd& matrix);

/// Where a descent stands.
struct State {
    Eigen::VectorXd values;
    Problem::Residuals residuals;
    Problem::Jacobian jacobian;
    /// Where the residuals were last simulated, if a short step has since been taken on the Jacobian's word alone.
    std::optional<Eigen::VectorXd> simulated_at;

    NormalEquations equations() const;
    /// How much the prior counts: as if the residuals were a few hundred independent numbers, or thousands at the end.
    double prior_weight(const Stage& stage) const {
        return cost_of(residuals) / (stage.is_finest() ? 3000 : 300) + 1e-12;
    }
};

/// To the nearest minimum, taking a fresh Jacobian up to `most_jacobians` times.
void descend(const Problem& problem, const Stage& stage, int most_jacobians, State& state);

/// The last descent, at an exact stage. It goes on with the slices where they explain the captures better.
void refine(Problem& problem, const Stage& stage, State& state);

/// Light from the object's sharp edges beats with the rest, so the cost has a false minimum every ten micrometres or so
/// of the object's distance. This scans that distance, and returns whether it moved to a deeper one.
bool hop_in_focus(const Problem& problem, const Stage& stage, State& state);

/// The two mountings are usually much alike. This gives one the other's object and sensor, if that is clearly better.
bool borrow_pose(const Problem& problem, const Stage& stage, State& state);

/// The start, or whichever of `guesses` costs less.
Eigen::VectorXd best_guess(const Problem& problem, const Stage& stage, std::span<const Errors> guesses);

}  // namespace lightbench::twin
