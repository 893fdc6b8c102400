#include "sim/twin/fit/descent.hpp"

#include <Eigen/Cholesky>
#include <algorithm>

#include "common/parabola.hpp"

namespace lightbench::twin {

using Eigen::MatrixXd;
using Eigen::VectorXd;

double cost_of(const Problem::Residuals& residuals) {
    double cost = 0;
    for (const auto& residual : residuals) cost += residual.cast<double>().squaredNorm();
    return cost;
}

NormalEquations::NormalEquations(int unknowns)
    : matrix(MatrixXd::Zero(unknowns + 1, unknowns + 1)), gradient(VectorXd::Zero(unknowns + 1)) {}

void NormalEquations::add(const Eigen::MatrixXf& jacobian, const Eigen::VectorXf& residuals, Eigen::Index first,
                          Eigen::Index count) {
    // Terms that nearly cancel need sums in double precision. Blocks keep the copies in the cache.
    constexpr Eigen::Index block = 512;
    for (Eigen::Index row = first; row < first + count; row += block) {
        const Eigen::Index rows = std::min(block, first + count - row);
        const MatrixXd part = jacobian.middleRows(row, rows).cast<double>();
        const VectorXd left = residuals.segment(row, rows).cast<double>();
        for (int one = 0; one < part.cols(); ++one) {
            for (int other = 0; other <= one; ++other)
                matrix(other, one) = matrix(one, other) += part.col(one).dot(part.col(other));
            gradient[one] += part.col(one).dot(left);
        }
        cost += left.squaredNorm();
    }
}

NormalEquations& NormalEquations::operator+=(const NormalEquations& other) {
    matrix += other.matrix;
    gradient += other.gradient;
    cost += other.cost;
    return *this;
}

NormalEquations State::equations() const {
    NormalEquations sum(static_cast<int>(values.size()));
    for (std::size_t index = 0; index < residuals.size(); ++index)
        sum.add(jacobian[index], residuals[index], 0, residuals[index].size());
    return sum;
}

MatrixXd inverse_of(const MatrixXd& matrix) {
    return matrix.ldlt().solve(MatrixXd::Identity(matrix.rows(), matrix.cols()));
}

namespace {

struct Step {
    VectorXd change;
    double gain;  ///< By how much it should lower the cost.
};

/// Gauss-Newton's, with any unknown that it would take too low held at its lowest.
Step best_step(const Problem& problem, const State& state, const NormalEquations& equations, double prior) {
    const auto count = state.values.size();
    const MatrixXd normal = equations.matrix.topLeftCorner(count, count) + prior * MatrixXd::Identity(count, count);
    const VectorXd gradient = equations.gradient.head(count) - prior * state.values;
    const VectorXd room = problem.unknowns().lowest() - state.values;
    MatrixXd held = normal;
    VectorXd target = gradient;
    for (;;) {
        const VectorXd change = inverse_of(held) * target;
        int worst = 0;
        if (!((room - change).maxCoeff(&worst) > 1e-9)) return {change, change.dot(2 * gradient - normal * change)};
        target -= held.col(worst) * room[worst];
        held.row(worst).setZero();
        held.col(worst).setZero();
        held(worst, worst) = 1;
        target[worst] = room[worst];
    }
}

/// What the Jacobian expects of the residuals after `step`.
Problem::Residuals expected_after(const VectorXd& step, const State& state) {
    Problem::Residuals expected = state.residuals;
    for (std::size_t index = 0; index < expected.size(); ++index) {
        for (int column = 0; column < step.size(); ++column)
            expected[index] -= state.jacobian[index].col(column) * step[column];
    }
    return expected;
}

/// Corrects the Jacobian along a step by Broyden's rule, from the residuals at its end.
void correct_jacobian(const VectorXd& step, const VectorXd& steepness, const Problem::Residuals& after, State& state) {
    const VectorXd along = steepness.cwiseProduct(step) / steepness.dot(step.cwiseAbs2());
    const Problem::Residuals expected = expected_after(step, state);
    for (std::size_t index = 0; index < after.size(); ++index) {
        const Eigen::VectorXf surprise = expected[index] - after[index];
        for (int column = 0; column < step.size(); ++column)
            state.jacobian[index].col(column) += surprise * along[column];
    }
}

/// Steps from one Jacobian, which costs many times as much as a trial. Returns whether it came to rest.
bool follow_jacobian(const Problem& problem, const Stage& stage, State& state) {
    const double prior = state.prior_weight(stage);
    double cost = cost_of(state.residuals) + prior * state.values.squaredNorm();
    VectorXd steepness;
    bool is_trusted = false;
    for (int trials = 0, failures = 0; trials < 6 && failures < 2; ++trials) {
        const NormalEquations equations = state.equations();
        if (trials == 0) steepness = equations.matrix.diagonal().head(state.values.size()).array() + prior;
        auto [step, gain] = best_step(problem, state, equations, prior);
        // Under the second figure, what is left is the twin's own rounding.
        if (gain <= (stage.is_finest() ? 1e-3 : 5e-3) * cost || gain < 1e-8) return true;
        // A trial through thick reliefs is slow, and tells nothing new where a far longer step went as expected.
        if (is_trusted && gain < 0.01 * cost && step.cwiseAbs().maxCoeff() < 0.1) {
            state.residuals = expected_after(step, state);
            state.simulated_at = state.values;
            state.values += step;
            return true;
        }
        step /= std::max(1.0, step.cwiseAbs().maxCoeff()) * std::exp2(failures);
        const VectorXd trial = (state.values + step).cwiseMax(problem.unknowns().lowest());
        Problem::Residuals residuals = problem.residuals(trial, stage);
        // At single pixels the Jacobian is better than any correction to it.
        if (!stage.is_finest()) correct_jacobian(step, steepness, residuals, state);
        const double trial_cost = cost_of(residuals) + prior * trial.squaredNorm();
        is_trusted = stage.is_exact() && problem.has_slices() && std::abs((cost - trial_cost) / gain - 1) < 0.3;
        if (!(trial_cost < cost)) {
            ++failures;
            continue;
        }
        state.values = trial;
        state.residuals = std::move(residuals);
        state.simulated_at.reset();
        cost = trial_cost;
    }
    return false;
}

/// What would be left of the cost of one capture through the device, were it fitted by itself.
double least_cost(const Problem& problem, const Stage& stage, const State& state) {
    const auto through = std::ranges::min_element(
        stage.captures, {}, [&](std::size_t index) { return problem.captures()[index].device_out; });
    const Stage one{stage.binning, {*through}, stage.detail};
    const State alone{
        state.values, problem.residuals(state.values, one), {state.jacobian[through - stage.captures.begin()]}};
    const double prior = alone.prior_weight(stage);
    return cost_of(alone.residuals) + prior * state.values.squaredNorm() -
           best_step(problem, alone, alone.equations(), prior).gain;
}

}  // namespace

void descend(const Problem& problem, const Stage& stage, int most_jacobians, State& state) {
    state.residuals = problem.residuals(state.values, stage);
    for (int round = 0; round < most_jacobians; ++round) {
        const double before = cost_of(state.residuals);
        state.jacobian = problem.jacobian(state.values, stage);
        const bool settled = follow_jacobian(problem, stage, state);
        // At the end noise is most of the cost, so a small gain can still be a long way.
        const double enough = stage.is_finest() ? (settled ? 0.7 : 0.97) : settled ? 0.6 : 0.9;
        if (cost_of(state.residuals) > enough * before) return;
    }
}

void refine(Problem& problem, const Stage& stage, State& state) {
    state.jacobian = problem.jacobian(state.values, stage);
    if (problem.has_slices() && !problem.uses_slices()) {
        // Real light follows the slices, but captures that a twin made follow its quick model.
        const double quick = least_cost(problem, stage, state);
        problem.use_slices(true);
        problem.use_slices(least_cost(problem, stage, state) < quick);
    }
    state.residuals = problem.residuals(state.values, stage);
    for (int round = 1;; ++round) {
        const VectorXd before = state.values;
        const double cost = cost_of(state.residuals);
        const bool settled = follow_jacobian(problem, stage, state);
        // The intervals need a Jacobian from nearby.
        const bool is_near = (state.values - before).cwiseAbs().maxCoeff() < 0.6;
        if (round == 3 || (settled && is_near) || cost_of(state.residuals) > 0.98 * cost) return;
        state.jacobian = problem.jacobian(state.values, stage);
    }
}

bool hop_in_focus(const Problem& problem, const Stage& stage, State& state) {
    const auto captures = problem.captures();
    constexpr int reach = 9;
    const Length step = 4 * problem.detail() * (problem.detail() / captures[stage.captures.front()].wavelength);
    bool moved = false;
    for (int unknown = 0; unknown < state.values.size(); ++unknown) {
        const ErrorTerm& term = problem.unknowns().term(unknown);
        Stage own{stage.binning};
        std::ranges::copy_if(stage.captures, std::back_inserter(own.captures),
                             [&](std::size_t index) { return term.acts_on(captures[index].mounting); });
        if (term.kind != ErrorTerm::Kind::object_gap || own.captures.empty()) continue;
        const double stride = std::min(step.si() / problem.unknowns().unit(unknown), 0.2);
        std::array<double, 2 * reach + 1> costs{};
        const auto cost_at = [&](double steps) {
            VectorXd trial = state.values;
            trial[unknown] += steps * stride;
            return cost_of(problem.residuals(trial, own));
        };
        for (int index = 0; index < std::ssize(costs); ++index) costs[index] = cost_at(index - reach);
        std::pair<double, double> best{std::min({costs[reach], costs.front(), costs.back()}), 0};
        if (best.first < costs[reach]) best.second = costs.front() < costs.back() ? -reach : reach;
        for (int index = 1; index < 2 * reach; ++index) {
            const Parabola gain{-costs[index - 1], -costs[index], -costs[index + 1]};
            if (index == reach || gain.middle < std::max(gain.below, gain.above) || gain.bend() <= 0) continue;
            const double bottom = index - reach + gain.top();
            best = std::min(best, {cost_at(bottom), bottom});
        }
        if (best.first > 0.97 * costs[reach]) continue;
        state.values[unknown] += best.second * stride;
        moved = true;
    }
    return moved;
}

bool borrow_pose(const Problem& problem, const Stage& stage, State& state) {
    const Errors errors = problem.unknowns().errors_at(state.values);
    for (const auto& [from, to] :
         {std::pair<std::string, std::string>("forward", "backward"), {"backward", "forward"}}) {
        Errors borrowed = errors;
        for (const auto& [name, value] : errors) {
            if (name.starts_with(from)) borrowed[to + name.substr(from.size())] = value;
        }
        const VectorXd trial = problem.unknowns().values_for(borrowed);
        if (trial.isApprox(state.values) || cost_of(problem.residuals(trial, stage)) > 0.9 * cost_of(state.residuals))
            continue;
        state.values = trial;
        return true;
    }
    return false;
}

VectorXd best_guess(const Problem& problem, const Stage& stage, std::span<const Errors> guesses) {
    VectorXd best = problem.unknowns().values_for({});
    double least = guesses.empty() ? 0 : cost_of(problem.residuals(best, stage));
    for (const Errors& guess : guesses) {
        const double cost = cost_of(problem.residuals(problem.unknowns().values_for(guess), stage));
        if (cost < least) best = problem.unknowns().values_for(guess);
        least = std::min(least, cost);
    }
    return best;
}

}  // namespace lightbench::twin
