// `pol: {malus: meter.power, against: polarizer.angle}`
#include "calibration/malus.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "daemon/analysis/weighted_fit.hpp"

namespace lightbench::daemon {
namespace {

using calibration::Estimate;
using calibration::Malus;

/// Nothing is taken to be known better than this share of the mean, which keeps rounding from looking like a signal.
constexpr double finest = 1e-10;

FitModel::Outcome fit_malus(std::span<const FitModel::Sample> samples) {
    const auto fit = fit_readings(samples, [](double angle) { return Malus::row_at(Angle::from_si(angle)); });
    if (!fit) return {.gap = "its angles are too alike, or all a multiple of 90 deg apart"};
    const Malus law(*fit);
    const auto bright = Malus::row_at(Angle::from_si(law.zero.value));
    // The error of a change by `up` times the maximum and `down` times the minimum.
    const auto error_of = [&](double up, double down) {
        return fit->at({up + down, (up - down) * bright[1], (up - down) * bright[2]}).error;
    };
    const double rounding = finest * std::abs(law.mean);
    if (!(law.swing > 3.5 * error_of(0.5, -0.5) + rounding) || law.zero.error > (15_deg).si())
        return {.gap = "the readings do not follow Malus's law beyond their scatter"};

    // The first maximum of the sweep. One at its very start must not jump by half a turn with the noise.
    const double start = samples.front().x - std::max(4 * law.zero.error, (0.5_deg).si());
    const double angle = law.zero.value + std::numbers::pi * std::ceil((start - law.zero.value) / std::numbers::pi);
    FitModel::Outcome outcome{{Estimate{angle, law.zero.error}, law.highest, law.lowest}, ""};

    const double high = law.highest.value;
    const double low = law.lowest.value;
    const double doubt = 3 * law.lowest.error + rounding;
    if (law.mean <= 0 || low < -doubt - 1e-3 * high) {
        outcome.gap = "the minimum is below zero, so there is no visibility or extinction. Add dark points.";
        return outcome;
    }
    const double sum = high + low;
    outcome.figures.emplace_back(
        Estimate{(high - low) / sum, error_of(2 * low / (sum * sum), -2 * high / (sum * sum))});
    if (low > doubt) {
        outcome.figures.emplace_back(Estimate{high / low, error_of(1 / low, -high / (low * low))});
    } else {
        outcome.gap =
            fmt::format("the minimum cannot be told from zero, so the extinction is known only to be over {:.3g}",
                        high / (std::abs(low) + doubt));
    }
    return outcome;
}

}  // namespace

std::shared_ptr<Analysis> make_malus(const std::string& name, const yaml::Node& spec, const RunLayout& layout) {
    const FitSubject subject(spec.allow_keys({"malus", "against"}), "malus", layout, Dimension::angle);
    return make_fit(name, subject,
                    {.figures = {{"angle", Dimension::angle},
                                 {"max", subject.y_dimension()},
                                 {"min", subject.y_dimension()},
                                 {"visibility", Dimension::number},
                                 {"extinction", Dimension::number}},
                     .least_samples = 4,
                     .fit = fit_malus});
}

}  // namespace lightbench::daemon
