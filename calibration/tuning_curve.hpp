#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/units.hpp"

namespace lightbench::calibration {

/// A tunable filter's true wavelength less the one that it is asked for, as a polynomial.
struct TuningCurve {
    /// The polynomial's variable is the distance from `centre`, over this.
    static constexpr Length scale = 100_nm;

    Length centre;
    Length half_range;                 ///< Further from the centre it was not measured, and goes on straight.
    std::vector<Length> coefficients;  ///< From the constant upwards. There are two or more.

    /// The powers of the variable at `asked`, from 0 up to `degree`.
    std::vector<double> factors(Length asked, int degree) const;
    Length error_at(Length asked) const;

    /// These take the values of a record `tuning` or `twin`.
    static TuningCurve from(const std::map<std::string, double>& values);
    void store_in(std::map<std::string, double>& values) const;
};

}  // namespace lightbench::calibration
