#include "calibration/tuning_curve.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace lightbench::calibration {
namespace {

std::string name_of_power(std::size_t power) { return fmt::format("tuning_power{}", power); }

}  // namespace

std::vector<double> TuningCurve::factors(Length asked, int degree) const {
    const double place = (asked - centre) / scale;
    const double within = std::clamp(place, -half_range / scale, half_range / scale);
    std::vector<double> powers{1};
    for (int power = 1; power <= degree; ++power)
        powers.push_back(std::pow(within, power - 1) * (within + power * (place - within)));
    return powers;
}

Length TuningCurve::error_at(Length asked) const {
    const std::vector<double> powers = factors(asked, static_cast<int>(coefficients.size()) - 1);
    return std::inner_product(powers.begin(), powers.end(), coefficients.begin(), Length());
}

TuningCurve TuningCurve::from(const std::map<std::string, double>& values) {
    const auto length = [&](const std::string& name) { return Length::from_si(values.at(name)); };
    TuningCurve curve{.centre = length("tuning_centre"),
                      .coefficients = {length("tuning"), values.at("tuning_slope") * scale}};
    for (std::size_t power = 2; values.contains(name_of_power(power)); ++power) {
        curve.coefficients.push_back(length(name_of_power(power)));
        curve.half_range = length("tuning_half_range");
    }
    return curve;
}

void TuningCurve::store_in(std::map<std::string, double>& values) const {
    values["tuning_centre"] = centre.si();
    values["tuning_half_range"] = half_range.si();
    values["tuning"] = coefficients.at(0).si();
    values["tuning_slope"] = coefficients.at(1) / scale;
    for (std::size_t power = 2; power < coefficients.size(); ++power)
        values[name_of_power(power)] = coefficients[power].si();
}

}  // namespace lightbench::calibration
