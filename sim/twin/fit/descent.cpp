#include "sim/twin/fit/descent.hpp"

#include <Eigen/Cholesky>
#include <algorithm>

namespace lightbench::twin {

using Eigen::MatrixXd;
using Eigen::VectorXd;

double cost_of(const Problem::Residuals& residuals) {
    double cost = 0;
    for (const auto& residual : residuals) cost += residual.cast<double>().squaredNorm();
    return cost;
}

MatrixXd normal_matrix(const Problem::Slopes& slopes) {
    MatrixXd normal = MatrixXd::Zero(slopes[0].cols(), slopes[0].cols());
    for (const auto& part : slopes) {
        for (int row = 0; row < normal.rows(); ++row) {
            for (int column = 0; column < normal.cols(); ++column)
                normal(row, column) += part.col(row).cast<double>().dot(part.col(column).cast<double>());
        }
    }
    return normal;
}

VectorXd pull_of(const Eigen::MatrixXf& slopes, const Eigen::VectorXf& residual, Eigen::Index first,
                 Eigen::Index count) {
    VectorXd pull(slopes.cols() - 1);
    for (int column = 0; column < pull.size(); ++column) {
        pull[column] =
            slopes.col(column).segment(first, count).cast<double>().dot(residual.segment(first, count).cast<double>());
    }
    return pull;
}

MatrixXd inverse_of(const MatrixXd& matrix) {
    return matrix.ldlt().solve(MatrixXd::Identity(matrix.rows(), matrix.cols()));
}

namespace {

/// Gauss-Newton steps from one set of slopes, which cost ten times as much as a trial. Each trial corrects them along
/// its step, by Broyden's rule. Returns whether it came to rest.
bool follow_slopes(const Problem& problem, const Stage& stage, State& state) {
    const auto count = state.unknowns.size();
    const double weight = state.prior_weight();
    const MatrixXd prior = weight * MatrixXd::Identity(count, count);
    const VectorXd steepness = normal_matrix(state.slopes).diagonal().head(count).array() + weight;
    double cost = cost_of(state.residuals) + weight * state.unknowns.squaredNorm();
    for (int trials = 0, failures = 0; trials < 6 && failures < 2; ++trials) {
        VectorXd pull = -weight * state.unknowns;
        for (std::size_t index = 0; index < state.slopes.size(); ++index) {
            pull += pull_of(state.slopes[index], state.residuals[index], 0, state.residuals[index].size());
        }
        VectorXd step = inverse_of(normal_matrix(state.slopes).topLeftCorner(count, count) + prior) * pull;
        if (pull.dot(step) <= (stage.exact ? 2e-4 : 5e-3) * cost) return true;
        step /= std::max(1.0, step.cwiseAbs().maxCoeff()) * std::exp2(failures);
        Problem::Residuals residuals = problem.residuals(state.unknowns + step, stage);
        const VectorXd along = steepness.cwiseProduct(step) / steepness.dot(step.cwiseAbs2());
        for (std::size_t index = 0; index < residuals.size() && !stage.exact; ++index) {
            Eigen::VectorXf surprise = state.residuals[index] - residuals[index];
            for (int column = 0; column < count; ++column) surprise -= state.slopes[index].col(column) * step[column];
            for (int column = 0; column < count; ++column) state.slopes[index].col(column) += surprise * along[column];
        }
        const double trial_cost = cost_of(residuals) + weight * (state.unknowns + step).squaredNorm();
        if (!(trial_cost < cost)) {
            ++failures;
            continue;
        }
        state.unknowns += step;
        state.residuals = std::move(residuals);
        cost = trial_cost;
    }
    return false;
}

}  // namespace

void descend(const Problem& problem, const Stage& stage, int most_slopes, State& state) {
    state.residuals = problem.residuals(state.unknowns, stage);
    for (int round = 0; round < most_slopes; ++round) {
        const double before = cost_of(state.residuals);
        state.slopes = problem.slopes(state.unknowns, stage);
        const bool settled = follow_slopes(problem, stage, state);
        // At the end noise is most of the cost, so a small gain can still be a long way.
        if (cost_of(state.residuals) > (stage.exact ? (settled ? 0.8 : 0.99) : settled ? 0.4 : 0.8) * before) return;
    }
}

bool hop_in_focus(const Problem& problem, std::span<const Capture> captures, const Stage& stage, State& state) {
    constexpr int reach = 9;
    const Length step = 4 * problem.detail() * (problem.detail() / captures[stage.captures.front()].wavelength);
    bool moved = false;
    for (int unknown = 0; unknown < state.unknowns.size(); ++unknown) {
        const ErrorTerm& term = problem.terms()[unknown];
        Stage own{stage.binning};
        std::ranges::copy_if(stage.captures, std::back_inserter(own.captures),
                             [&](std::size_t index) { return term.acts_on(captures[index].mounting); });
        if (term.kind != ErrorTerm::Kind::object_gap || own.captures.empty()) continue;
        const double stride = std::min(step.si() / problem.units()[unknown], 0.2);
        std::array<double, 2 * reach + 1> costs{};
        const auto cost_at = [&](double steps) {
            VectorXd trial = state.unknowns;
            trial[unknown] += steps * stride;
            return cost_of(problem.residuals(trial, own));
        };
        for (int index = 0; index < std::ssize(costs); ++index) costs[index] = cost_at(index - reach);
        std::pair<double, double> best{std::min({costs[reach], costs.front(), costs.back()}), 0};
        if (best.first < costs[reach]) best.second = costs.front() < costs.back() ? -reach : reach;
        for (int index = 1; index < 2 * reach; ++index) {
            const double bend = costs[index - 1] - 2 * costs[index] + costs[index + 1];
            if (index == reach || costs[index] > std::min(costs[index - 1], costs[index + 1]) || bend <= 0) continue;
            const double bottom = index - reach + (costs[index - 1] - costs[index + 1]) / (2 * bend);
            best = std::min(best, {cost_at(bottom), bottom});
        }
        if (best.first > 0.97 * costs[reach]) continue;
        state.unknowns[unknown] += best.second * stride;
        moved = true;
    }
    return moved;
}

bool borrow_pose(const Problem& problem, const Stage& stage, State& state) {
    const Errors errors = problem.errors_at(state.unknowns);
    for (const auto& [from, to] :
         {std::pair<std::string, std::string>("forward", "backward"), {"backward", "forward"}}) {
        Errors borrowed = errors;
        for (const auto& [name, value] : errors) {
            if (name.starts_with(from)) borrowed[to + name.substr(from.size())] = value;
        }
        const VectorXd trial = problem.unknowns_for(borrowed);
        if (trial.isApprox(state.unknowns) || cost_of(problem.residuals(trial, stage)) > 0.9 * cost_of(state.residuals))
            continue;
        state.unknowns = trial;
        return true;
    }
    return false;
}

VectorXd best_guess(const Problem& problem, const Stage& stage, std::span<const Errors> guesses) {
    VectorXd best = problem.unknowns_for({});
    double least = guesses.empty() ? 0 : cost_of(problem.residuals(best, stage));
    for (const Errors& guess : guesses) {
        const double cost = cost_of(problem.residuals(problem.unknowns_for(guess), stage));
        if (cost < least) best = problem.unknowns_for(guess);
        least = std::min(least, cost);
    }
    return best;
}

}  // namespace lightbench::twin
