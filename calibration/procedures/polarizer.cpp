// The polarizer's zero and its extinction, by Malus's law.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "calibration/malus.hpp"
#include "calibration/procedures/procedures.hpp"
#include "common/svg_plot.hpp"

namespace lightbench::calibration {
namespace {

/// By how much a wedge may change the light that reaches the sensor, for each radian that the polarizer turns.
constexpr double usual_wedge = 0.02;

struct Reading {
    Angle angle;
    double rate;
    bool going_up;
};

using Weight = std::function<double(const Reading&)>;

/// Readings of no weight are left out.
Malus fit_malus(const std::vector<Reading>& readings, const Weight& weight_of) {
    std::vector<Regression::Row> rows;
    std::vector<double> rates;
    for (const Reading& reading : readings) {
        const double weight = weight_of(reading);
        if (weight == 0) continue;
        rows.push_back(Malus::row_at(reading.angle, weight));
        rates.push_back(weight * reading.rate);
    }
    return Malus(Regression(rows, rates));
}

/// A wedge, drift and a sensor that favours one polarization all scale the light, so they move the brightest angle but
/// not the darkest. The dim readings therefore count most.
Estimate zero_of(const std::vector<Reading>& readings, const Malus& even, bool has_full_turn, bool is_crossed) {
    const Weight dim = [&](const Reading& reading) { return 1 / (std::abs(even.at(reading.angle)) + even.swing / 10); };
    const Estimate zero = fit_malus(readings, dim).zero;
    const auto beside = [&](const Malus& fit) {
        return Estimate{std::remainder(fit.zero.value - zero.value, (180_deg).si())};
    };
    const auto divided = [&](const std::function<bool(const Reading&)>& is_first) {
        return Parts{beside(fit_malus(readings, [&](const Reading& each) { return is_first(each) ? dim(each) : 0; })),
                     beside(fit_malus(readings, [&](const Reading& each) { return is_first(each) ? 0 : dim(each); }))};
    };
    std::vector<Parts> divisions{{{}, beside(even)}, divided(&Reading::going_up)};
    const Angle first = readings.front().angle;
    if (has_full_turn) divisions.push_back(divided([&](const Reading& each) { return each.angle < first + 175_deg; }));
    if (!is_crossed) {
        // Away from the dark angle, no reading tells a wedge from a turn.
        std::vector<Reading> wedged = readings;
        for (Reading& reading : wedged) reading.rate *= 1 + usual_wedge * (reading.angle - first).si();
        divisions.push_back({{}, beside(fit_malus(wedged, dim))});
    }
    return {zero.value, covering_error(zero.error, divisions)};
}

std::string plot_of(const std::vector<Reading>& readings, const Malus& fit) {
    const double brightest = fit.mean + fit.swing;
    Series measured{"measured", {}, Series::Marks::points};
    for (const Reading& reading : readings)
        measured.points.push_back({reading.angle / 1_deg, reading.rate / brightest});
    const auto [first, last] = std::ranges::minmax(readings, {}, &Reading::angle);
    Series fitted{"fit", {}, Series::Marks::line, 1, true};
    for (Angle angle = first.angle; angle <= last.angle; angle += 2.5_deg)
        fitted.points.push_back({angle / 1_deg, fit.at(angle) / brightest});
    return to_svg({"Polarizer", "Angle (deg)", "Share of the brightest", {measured, fitted}, {0}});
}

std::vector<Record> run(const Context& context, Rig& rig) {
    const Optics& optics = context.optics;
    require_key(!optics.polarizer.empty(), "optics.polarizer", "a polarizer on a rotary stage");
    const auto [lowest, highest] = optics.polarizer_range;
    // Over a full turn, a wedge and an eccentric mount cancel.
    const bool has_full_turn = highest - lowest >= 345_deg;
    const int angles = has_full_turn ? 24 : 12;
    const Angle span = std::min(highest - lowest, has_full_turn ? 345_deg : 165_deg);
    if (span < 60_deg) throw unsound("the polarizer may turn by less than 60 degrees", "Widen its limits");
    const Angle first = std::max(lowest, std::min(0_deg, highest - span));
    const Length line = middle_line(context);
    Shot shot{calibration_scene(context, {&line, 1}, true)};
    shot.exposure = measure_light(context, rig, shot).exposure;

    std::vector<Reading> readings;
    for (int step = 0; step < angles; ++step) {
        // Up through the even steps and down through the odd, so that a drifting source does not look like a turn.
        const bool going_up = step < angles / 2;
        const int index = going_up ? 2 * step : 2 * (angles - step) - 1;
        const Angle angle = std::min(highest, first + span * index / (angles - 1));
        shot.settings[optics.polarizer] = angle.si();
        readings.push_back({angle, measure_rate(context, rig, shot), going_up});
    }
    const Malus fit = fit_malus(readings, [](const Reading&) { return 1; });
    if (fit.swing < 0.1 * fit.mean || fit.scatter > 0.05 * fit.swing) {
        throw unsound(
            fmt::format("the light does not follow Malus's law: it swings by {:.0f} %, with {:.0f} % of scatter",
                        100 * fit.swing / fit.mean, 100 * fit.scatter / fit.mean),
            "The source must be polarized and steady");
    }
    const auto from_first_on = [&](Angle angle) { return angle + 180_deg * std::ceil((first - angle) / 180_deg); };
    const bool is_crossed = from_first_on(Angle::from_si(fit.zero.value) + 90_deg) <= highest;
    const Estimate found = zero_of(readings, fit, has_full_turn, is_crossed);
    const Angle zero = Angle::from_si(found.value);

    // Only so much light can hide in the fit's errors or, where the crossed angle is measured, in the dark level's
    // drift.
    double floor = std::max(3 * fit.lowest.error, 0.1 / shot.exposure->si());
    double least = fit.mean - fit.swing;
    if (const Angle crossed = from_first_on(zero + 90_deg); crossed <= highest) {
        shot.settings[optics.polarizer] = crossed.si();
        shot.exposure = std::min(*shot.exposure * 30, optics.longest_exposure);
        least = measure_rate(context, rig, shot);
        floor = 0.1 / shot.exposure->si();
    }
    // Left crossed, it would darken whatever comes next.
    const Angle open =
        from_first_on(zero) <= highest ? from_first_on(zero) : std::ranges::max(readings, {}, &Reading::rate).angle;
    rig.measure({.exposure = optics.shortest_exposure, .settings = {{optics.polarizer, open.si()}}});

    const double extinction = (fit.mean + fit.swing) / std::max(least, floor);

    Record record = new_record(context, {"polarizer", ""}, {"source.serial", "filter.serial", "polarizer.serial"});
    record.values = {{"zero", zero.si()}, {"zero_error", found.error}, {"extinction", extinction}};
    record.summary = fmt::format("brightest at {:.3f} ± {:.3f}°; extinction {}{:.0f} to 1", zero / 1_deg,
                                 found.error / (1_deg).si(), least < floor ? "over " : "", extinction);
    record.plot = plot_of(readings, fit);
    return {std::move(record)};
}

}  // namespace

const Procedure polarizer_procedure{
    "polarizer", [](const Context& context) { return sole_subject("polarizer", !context.optics.polarizer.empty()); },
    run};

}  // namespace lightbench::calibration
