// The polarizer's zero and its extinction, by Malus's law.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "calibration/procedures/procedures.hpp"
#include "common/svg_plot.hpp"

namespace lightbench::calibration {
namespace {

std::vector<Record> run(const Brief& brief, Rig& rig) {
    constexpr int angles = 12;
    const Optics& optics = brief.optics;
    require_key(!optics.polarizer.empty(), "optics.polarizer", "a polarizer on a rotary stage");
    const auto [lowest, highest] = optics.polarizer_range;
    const Angle span = std::min(highest - lowest, 165_deg);
    if (span < 60_deg) throw unsound("the polarizer may turn by less than 60 degrees", "Widen its limits");
    const Angle first = std::max(lowest, std::min(0_deg, highest - span));
    const Length line = middle_line(brief);
    Shot shot{calibration_scene(brief, {&line, 1}, true)};
    shot.exposure = measure_light(brief, rig, shot).exposure;

    std::vector<std::vector<double>> rows;
    std::vector<double> rates;
    Series measured{"measured", {}, Series::Marks::points};
    for (int step = 0; step < angles; ++step) {
        // Up through the even steps and down through the odd, so that a drifting source does not look like a turn.
        const int index = step < angles / 2 ? 2 * step : 2 * (angles - step) - 1;
        const Angle angle = std::min(highest, first + span * index / (angles - 1));
        shot.settings[optics.polarizer] = angle.si();
        rows.push_back({1, std::cos(2 * angle.si()), std::sin(2 * angle.si())});
        rates.push_back(measure_rate(brief, rig, shot));
        measured.points.push_back({angle / 1_deg, rates.back()});
    }
    const Regression fit(rows, rates);
    const double mean = fit.coefficients[0];
    const double swing = std::hypot(fit.coefficients[1], fit.coefficients[2]);
    if (swing < 0.1 * mean || fit.scatter > 0.05 * swing) {
        throw unsound(
            fmt::format("the light does not follow Malus's law: it swings by {:.0f} %, with {:.0f} % of scatter",
                        100 * swing / mean, 100 * fit.scatter / mean),
            "The source must be polarized and steady");
    }
    const Angle zero = Angle::from_si(std::atan2(fit.coefficients[2], fit.coefficients[1]) / 2);
    const Angle error = Angle::from_si(std::max(fit.errors[1], fit.errors[2]) / (2 * swing));
    // Only so much light can hide in the fit's errors or, where the crossed angle is measured, in the dark level's
    // drift.
    double floor = std::max(2 * std::hypot(fit.errors[0], fit.errors[1], fit.errors[2]), 0.1 / shot.exposure->si());
    double least = mean - swing;
    const auto from_first_on = [&](Angle angle) { return angle + 180_deg * std::ceil((first - angle) / 180_deg); };
    if (const Angle crossed = from_first_on(zero + 90_deg); crossed <= highest) {
        shot.settings[optics.polarizer] = crossed.si();
        shot.exposure = std::min(*shot.exposure * 30, optics.longest_exposure);
        least = measure_rate(brief, rig, shot);
        floor = 0.1 / shot.exposure->si();
    }
    // Left crossed, it would darken whatever comes next.
    const Angle best_tried = std::ranges::max(measured.points, {}, &Series::Point::y).x * 1_deg;
    const Angle open = from_first_on(zero) <= highest ? from_first_on(zero) : std::clamp(best_tried, first, highest);
    rig.measure({.exposure = optics.shortest_exposure, .settings = {{optics.polarizer, open.si()}}});

    const double extinction = (mean + swing) / std::max(least, floor);

    Record record = new_record(brief, {"polarizer", ""}, {"source.serial", "filter.serial", "polarizer.serial"});
    record.values = {{"zero", zero.si()}, {"zero_error", error.si()}, {"extinction", extinction}};
    record.summary = fmt::format("brightest at {:.3f} ± {:.3f}°; extinction {}{:.0f} to 1", zero / 1_deg, error / 1_deg,
                                 least < floor ? "over " : "", extinction);
    Series fitted{"fit", {}, Series::Marks::line, 1, true};
    for (int step = 0; step <= 60; ++step) {
        const Angle angle = first + span * step / 60;
        fitted.points.push_back({angle / 1_deg, (mean + swing * std::cos(2 * (angle - zero).si())) / (mean + swing)});
    }
    for (Series::Point& point : measured.points) point.y /= mean + swing;
    record.plot = to_svg({"Polarizer", "Angle (deg)", "Share of the brightest", {measured, fitted}, {0}});
    return {std::move(record)};
}

}  // namespace

const Procedure polarizer_procedure{
    "polarizer", [](const Brief& brief) { return sole_subject("polarizer", !brief.optics.polarizer.empty()); }, run};

}  // namespace lightbench::calibration
