#include "daemon/analysis/weighted_fit.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <numeric>

namespace lightbench::daemon {
namespace {

using calibration::Regression;
using Sample = FitModel::Sample;

/// Even weights stand unless others raise the likelihood's logarithm by this much.
constexpr double clear_gain = 1.5;

struct WeightedFit {
    Regression regression;
    /// The restricted likelihood's logarithm, which does not reward a weight for merely pulling the fit to its reading.
    double likelihood;
    bool is_determined;
};

WeightedFit fit_weighted(std::vector<Regression::Row> rows, std::span<const Sample> samples,
                         const std::vector<double>& weights) {
    const int unknowns = static_cast<int>(rows.front().size());
    Eigen::MatrixXd normal = Eigen::MatrixXd::Zero(unknowns, unknowns);
    std::vector<double> values;
    double likelihood = 0;
    for (std::size_t index = 0; index < rows.size(); ++index) {
        for (double& factor : rows[index]) factor *= weights[index];
        for (int entry = 0; entry < unknowns * unknowns; ++entry)
            normal(entry) += rows[index][entry / unknowns] * rows[index][entry % unknowns];
        values.push_back(samples[index].y * weights[index]);
        likelihood += std::log(weights[index]);
    }
    const Eigen::VectorXd pivots = normal.ldlt().vectorD();
    likelihood -= std::log(pivots.prod()) / 2;
    Regression regression(std::move(rows), std::move(values));
    likelihood -= static_cast<double>(std::ssize(samples) - unknowns) * std::log(regression.scatter);
    return {std::move(regression), likelihood, pivots.minCoeff() > 1e-7 * pivots.maxCoeff()};
}

/// The fitted values, as shares of the greatest.
std::vector<double> levels_of(const std::vector<Regression::Row>& rows, const Regression& fit) {
    std::vector<double> levels;
    levels.reserve(rows.size());
    for (const Regression::Row& row : rows)
        levels.push_back(std::abs(std::inner_product(row.begin(), row.end(), fit.coefficients.begin(), 0.0)));
    const double brightest = std::ranges::max(levels);
    for (double& level : levels) level = brightest > 0 ? level / brightest : 0;
    return levels;
}

}  // namespace

std::optional<Regression> fit_readings(std::span<const Sample> samples,
                                       const std::function<Regression::Row(double)>& row_at) {
    std::vector<Regression::Row> rows;
    rows.reserve(samples.size());
    for (const Sample& sample : samples) rows.push_back(row_at(sample.x));
    const WeightedFit even = fit_weighted(rows, samples, std::vector<double>(samples.size(), 1));
    if (!even.is_determined) return std::nullopt;
    WeightedFit best = even;
    best.likelihood += clear_gain;
    // Shot noise goes as the root of the light, and a source's flicker as the light. Each has a floor under it.
    for (const double exponent : {0.5, 1.0}) {
        WeightedFit last = even;
        for (const double floor : {0.3, 0.1, 0.03, 0.01, 0.003, 0.001, 0.0003}) {
            std::vector<double> weights = levels_of(rows, last.regression);
            for (double& weight : weights) weight = std::pow(floor + weight, -exponent);
            WeightedFit next = fit_weighted(rows, samples, weights);
            if (!(next.likelihood > last.likelihood)) break;
            last = std::move(next);
        }
        if (last.likelihood > best.likelihood) best = std::move(last);
    }
    return std::move(best.regression);
}

}  // namespace lightbench::daemon
