#include "calibration/malus.hpp"

#include <cmath>

namespace lightbench::calibration {

Regression::Row Malus::row_at(Angle angle, double weight) {
    return {weight, weight * std::cos(2 * angle.si()), weight * std::sin(2 * angle.si())};
}

Malus::Malus(const Regression& fit)
    : mean(fit.coefficients[0]), swing(std::hypot(fit.coefficients[1], fit.coefficients[2])), scatter(fit.scatter) {
    const double phase = std::atan2(fit.coefficients[2], fit.coefficients[1]);
    zero = {phase / 2, fit.at({0, -std::sin(phase), std::cos(phase)}).error / (2 * swing)};
    const Angle brightest = Angle::from_si(zero.value);
    highest = fit.at(row_at(brightest));
    lowest = fit.at(row_at(brightest + 90_deg));
}

double Malus::at(Angle angle) const { return mean + swing * std::cos(2 * (angle.si() - zero.value)); }

}  // namespace lightbench::calibration
