#pragma once

#include "sim/twin/fit/problem.hpp"

// The ways in which the fit lowers its cost.
namespace lightbench::twin {

double cost_of(const Problem::Residuals& residuals);
Eigen::MatrixXd normal_matrix(const Problem::Slopes& slopes);
/// How `count` residuals from `first` on pull at each unknown.
Eigen::VectorXd pull_of(const Eigen::MatrixXf& slopes, const Eigen::VectorXf& residual, Eigen::Index first,
                        Eigen::Index count);
Eigen::MatrixXd inverse_of(const Eigen::MatrixXd& matrix);

/// Where a descent stands.
struct State {
    Eigen::VectorXd unknowns;
    Problem::Residuals residuals;
    Problem::Slopes slopes;

    /// How much the prior counts: as if the residuals were a few hundred independent numbers.
    double prior_weight() const { return cost_of(residuals) / 300 + 1e-12; }
};

/// To the nearest minimum, taking fresh slopes up to `most_slopes` times.
void descend(const Problem& problem, const Stage& stage, int most_slopes, State& state);

/// Light from the object's sharp edges beats with the rest, so the cost has a false minimum every ten micrometres or so
/// of the object's distance. This scans that distance, and returns whether it moved to a deeper one.
bool hop_in_focus(const Problem& problem, std::span<const Capture> captures, const Stage& stage, State& state);

/// The two mountings are usually much alike. This gives one the other's object and sensor, if that is clearly better.
bool borrow_pose(const Problem& problem, const Stage& stage, State& state);

/// The start, or whichever of `guesses` costs less.
Eigen::VectorXd best_guess(const Problem& problem, const Stage& stage, std::span<const Errors> guesses);

}  // namespace lightbench::twin
