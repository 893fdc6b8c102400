#pragma once

#include <optional>
#include <span>
#include <vector>

// A standard error here is such that 1.96 of it is a 95 % interval, however few values it rests on. Noise alone gives
// too small a one, since every model lacks something. So each is widened by how far parts of the data disagree.
namespace lightbench::calibration {

struct Estimate {
    double value = 0;
    double error = 0;  ///< Standard. For a part, from noise alone, or 0 where that is not known.
};

/// One quantity as each part of the data gives it: each half turn, say, or each region of a frame.
using Parts = std::vector<Estimate>;

/// The standard error of a value that has `noise`, and whose data were divided in each of these ways. What the parts
/// differ by beyond their noise may be common to them all, so it does not shrink with their number.
double covering_error(double noise, const std::vector<Parts>& divisions);

/// What an error is multiplied by when it comes from a scatter with so few degrees of freedom, and so is often too
/// small.
double widening_for(double spare_values);

/// The mean of two or more independent values.
Estimate mean_of(std::span<const double> values);

/// Linear least squares.
class Regression {
public:
    /// The factors of the coefficients in one value.
    using Row = std::vector<double>;

    Regression(std::vector<Row> rows, std::vector<double> values);

    /// The fitted value for `factors`, with its error from the scatter alone.
    Estimate at(const Row& factors) const;
    /// The same as each of two parts gives it: the rows that `chosen` marks, and the rest. None unless both can.
    Parts parts_at(const Row& factors, const std::vector<bool>& chosen) const;
    /// Its standard error, which covers the disagreement between the lower and the upper half of each factor, and any
    /// `further` divisions. No value where there are no values to spare.
    std::optional<double> error_at(const Row& factors, std::vector<Parts> further = {}) const;
    /// Likewise, for one coefficient.
    std::optional<double> error_of(std::size_t coefficient) const;
    /// The standard error of one value about the fit.
    double noise() const;
    /// The error of the fitted value for `factors`, over that of one value.
    double magnification(const Row& factors) const;

    std::vector<double> coefficients;
    double scatter = 0;  ///< Of one value about the fit; 0 where there are no values to spare.

private:
    std::vector<Row> rows_;
    std::vector<double> values_;
    std::vector<double> inverse_;  ///< The rows' pseudo-inverse, a coefficient after another.
    int rank_ = 0;
};

}  // namespace lightbench::calibration
