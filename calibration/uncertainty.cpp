#include "calibration/uncertainty.hpp"

#include <algorithm>
#include <cmath>
#include <opencv2/core.hpp>

#include "sim/twin/fit/student.hpp"

namespace lightbench::calibration {

double covering_error(double noise, const std::vector<Parts>& divisions) {
    double widest = 0;
    for (const Parts& parts : divisions) {
        if (parts.size() < 2) continue;
        const auto count = static_cast<double>(parts.size());
        double mean = 0;
        for (const Estimate& part : parts) mean += part.value / count;
        double excess = 0;
        for (const auto& [value, error] : parts)
            excess += std::pow(value - mean, 2) / (count - 1) - error * error / count;
        widest = std::max(widest, excess);
    }
    return std::sqrt(noise * noise + widest);
}

double widening_for(double spare_values) { return twin::student_95(spare_values) / 1.96; }

Estimate mean_of(std::span<const double> values) {
    return Regression(std::vector(values.size(), Regression::Row{1}), {values.begin(), values.end()}).at({1});
}

Regression::Regression(std::vector<Row> rows, std::vector<double> values)
    : rows_(std::move(rows)), values_(std::move(values)) {
    cv::Mat_<double> factors;
    for (const Row& row : rows_) factors.push_back(cv::Mat(cv::Mat(row).t()));
    cv::Mat_<double> inverse;
    cv::invert(factors, inverse, cv::DECOMP_SVD);
    inverse_.assign(inverse.begin(), inverse.end());
    rank_ = cvRound(cv::trace(inverse * factors)[0]);
    const cv::Mat solution = inverse * cv::Mat(values_);
    solution.copyTo(coefficients);
    if (const int spare = factors.rows - rank_; spare > 0)
        scatter = cv::norm(factors * solution, cv::Mat(values_)) / std::sqrt(spare);
}

double Regression::noise() const {
    const double spare = static_cast<double>(rows_.size()) - rank_;
    return spare > 0 ? scatter * widening_for(spare) : 0;
}

double Regression::magnification(const Row& factors) const {
    return cv::norm(cv::Mat(factors).t() * cv::Mat(inverse_).reshape(1, static_cast<int>(coefficients.size())));
}

Estimate Regression::at(const Row& factors) const {
    return {cv::Mat(factors).dot(cv::Mat(coefficients)), noise() * magnification(factors)};
}

Parts Regression::parts_at(const Row& factors, const std::vector<bool>& chosen) const {
    Parts parts;
    for (const bool side : {true, false}) {
        std::vector<Row> rows;
        std::vector<double> values;
        for (std::size_t index = 0; index < rows_.size(); ++index) {
            if (chosen[index] != side) continue;
            rows.push_back(rows_[index]);
            values.push_back(values_[index]);
        }
        if (rows.empty()) return {};
        const Regression part(std::move(rows), std::move(values));
        if (part.rank_ < rank_) return {};
        parts.push_back({part.at(factors).value, scatter * part.magnification(factors)});
    }
    return parts;
}

std::optional<double> Regression::error_at(const Row& factors, std::vector<Parts> further) const {
    if (std::ssize(rows_) <= rank_) return std::nullopt;
    for (std::size_t column = 0; column < coefficients.size(); ++column) {
        double mean = 0;
        for (const Row& row : rows_) mean += row[column] / static_cast<double>(rows_.size());
        std::vector<bool> is_lower;
        is_lower.reserve(rows_.size());
        for (const Row& row : rows_) is_lower.push_back(row[column] < mean);
        further.push_back(parts_at(factors, is_lower));
    }
    return covering_error(at(factors).error, further);
}

std::optional<double> Regression::error_of(std::size_t coefficient) const {
    Row factors(coefficients.size());
    factors.at(coefficient) = 1;
    return error_at(factors);
}

}  // namespace lightbench::calibration
