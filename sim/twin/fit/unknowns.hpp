#pragma once

#include <Eigen/Core>

#include "sim/twin/fit/fit.hpp"

namespace lightbench::twin {

/// The error terms as the numbers that least squares solves for. Each is zero at the start, and is counted in the size
/// that such an error plausibly has, so that one weak prior serves them all.
class Unknowns {
public:
    /// Those of the captures' mountings for which `is_free` holds.
    Unknowns(const Design& design, std::span<const Capture> captures, Errors start,
             const std::function<bool(const ErrorTerm&)>& is_free);

    int count() const { return static_cast<int>(terms_.size()); }
    const ErrorTerm& term(int index) const { return terms_[index]; }
    /// None where that term is not free.
    std::optional<int> index_of(const std::string& name) const;
    /// The SI size of one unit.
    double unit(int index) const { return units_[index]; }
    /// The least that each can be.
    const Eigen::VectorXd& lowest() const { return lowest_; }

    const Errors& start() const { return start_; }
    double error_at(int index, double value) const;
    Errors errors_at(const Eigen::VectorXd& values) const;
    /// Those that `errors` leaves out are at the start.
    Eigen::VectorXd values_for(const Errors& errors) const;

private:
    /// An image follows the square of a blur or a rounding, and so does its unknown.
    bool is_squared(int index) const {
        return terms_[index].kind == ErrorTerm::Kind::blur || terms_[index].kind == ErrorTerm::Kind::rounding;
    }

    std::vector<ErrorTerm> terms_;
    Errors start_;
    std::vector<double> units_;
    std::vector<double> drawn_;  ///< How much the design has of what cannot be negative.
    Eigen::VectorXd lowest_;
};

}  // namespace lightbench::twin
