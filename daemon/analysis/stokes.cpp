// `light: {stokes: meter.power, against: plate.angle}`: a wave plate that turns before a fixed polarizer.
#include <fmt/format.h>

#include <cmath>

#include "daemon/analysis/weighted_fit.hpp"

namespace lightbench::daemon {
namespace {

using calibration::Estimate;
using calibration::Regression;

struct Plate {
    Angle retardance;
    Angle zero;  ///< Where its fast axis lies along the polarizer's.

    /// The first row of the Mueller matrix of the plate and the polarizer together.
    Regression::Row row_at(double angle) const {
        const double cosine = std::cos(2 * (angle - zero.si()));
        const double sine = std::sin(2 * (angle - zero.si()));
        const double kept = std::cos(retardance.si());
        return {0.5, (cosine * cosine + sine * sine * kept) / 2, cosine * sine * (1 - kept) / 2,
                -sine * std::sin(retardance.si()) / 2};
    }
};

FitModel::Outcome fit_stokes(std::span<const FitModel::Sample> samples, const Plate& plate) {
    const auto fit = fit_readings(samples, [&](double angle) { return plate.row_at(angle); });
    if (!fit)
        return {.gap = "its angles cannot tell the parameters apart. Turn through 180 deg, in steps under 45 deg."};
    FitModel::Outcome outcome;
    for (std::size_t index = 0; index < 4; ++index) {
        Regression::Row only(4);
        only[index] = 1;
        outcome.figures.emplace_back(fit->at(only));
    }
    const std::vector<double>& s = fit->coefficients;
    if (!(s[0] > 5 * fit->at({1, 0, 0, 0}).error))
        return {.gap = "the light cannot be told from the readings' scatter"};
    const double polarized = std::hypot(s[1], s[2], s[3]);
    const double degree = polarized / s[0];
    const double scale = polarized > 0 ? 1 / (polarized * s[0]) : 0;
    const double error = fit->at({-degree / s[0], s[1] * scale, s[2] * scale, s[3] * scale}).error;
    if (degree > 1.02 + 4 * error) {
        return {
            .gap = fmt::format(
                "the degree of polarization would be {:.3f}. Check the retardance, the zero and the dark.", degree)};
    }
    outcome.figures.emplace_back(Estimate{degree, error});
    return outcome;
}

}  // namespace

std::shared_ptr<Analysis> make_stokes(const std::string& name, const yaml::Node& spec, const RunLayout& layout) {
    const FitSubject subject(spec.allow_keys({"stokes", "against", "retardance", "zero"}), "stokes", layout,
                             Dimension::angle);
    const Plate plate{spec.get("retardance", 90_deg), spec.get("zero", 0_deg)};
    if (std::abs(std::sin(plate.retardance.si())) < 0.1)
        spec["retardance"].fail("a half-wave or full-wave plate cannot show S3", "Use one near a quarter wave, 90 deg");
    const Dimension light = subject.y_dimension();
    return make_fit(
        name, subject,
        {.figures = {{"s0", light}, {"s1", light}, {"s2", light}, {"s3", light}, {"dop", Dimension::number}},
         .least_samples = 5,
         .fit = [plate](std::span<const FitModel::Sample> samples) { return fit_stokes(samples, plate); }});
}

}  // namespace lightbench::daemon
