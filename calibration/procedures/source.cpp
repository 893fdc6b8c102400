// The light before it reaches the object: its power, its true wavelength and its polarization.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "calibration/procedures/procedures.hpp"
#include "common/svg_plot.hpp"

namespace lightbench::calibration {
namespace {

std::vector<Length> rising_lines(const Brief& brief) {
    std::vector<Length> lines = brief.wavelengths;
    std::ranges::sort(lines);
    lines.erase(std::ranges::unique(lines).begin(), lines.end());
    return lines;
}

/// For reading another instrument, so the camera's frame is as short as can be.
Shot shot_at(const Brief& brief, Length line, Fraction amplitude = 100_percent) {
    Shot shot{calibration_scene(brief, {&line, 1}, true), brief.optics.shortest_exposure};
    shot.scene.lines[0].amplitude = amplitude;
    return shot;
}

Image table_of(const std::vector<Series::Point>& points) {
    Image table({static_cast<int>(points.size()), 2});
    for (int row = 0; row < table.rows(); ++row) {
        table(row, 0) = static_cast<float>(points[row].x);
        table(row, 1) = static_cast<float>(points[row].y);
    }
    return table;
}

std::vector<Record> run_power(const Brief& brief, Rig& rig) {
    const std::string& meter = brief.optics.meter;
    require_key(!meter.empty(), "optics.meter", "a power meter");
    std::vector<Series::Point> spectrum;
    for (const Length line : rising_lines(brief)) {
        spectrum.push_back({line / 1_nm, rig.read(shot_at(brief, line), meter)});
        if (!(spectrum.back().y > 0))
            throw unsound("the meter sees no light at " + lightbench::to_string(line),
                          "Check the source and the meter");
    }
    const Length line = middle_line(brief);
    const double full = rig.read(shot_at(brief, line), meter);
    std::vector<Series::Point> by_amplitude{{0, 0}};
    for (const double amplitude : {0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 1.0}) {
        by_amplitude.push_back({amplitude, rig.read(shot_at(brief, line, Fraction::from_si(amplitude)), meter) / full});
        if (by_amplitude.back().y > by_amplitude[by_amplitude.size() - 2].y) continue;
        throw unsound(fmt::format("the power does not rise with the filter's amplitude at {:.0f} %", 100 * amplitude),
                      "Limit the amplitude to below the filter's saturation");
    }
    const double repeatability = std::abs(std::exchange(by_amplitude.back().y, 1) - 1);
    if (repeatability > 0.05)
        throw unsound(fmt::format("the power changed by {:.1f} % meanwhile", 100 * repeatability),
                      "Let the source settle");

    Record record = new_record(brief, {"power", ""}, {"source.serial", "filter.serial"});
    const auto [weakest, strongest] = std::ranges::minmax(spectrum, {}, &Series::Point::y);
    record.values = {{"weakest", weakest.y}, {"weakest_error", weakest.y * repeatability}, {"strongest", strongest.y}};
    record.arrays = {{"spectrum", table_of(spectrum)}, {"amplitude", table_of(by_amplitude)}};
    record.summary = fmt::format(
        "the weakest line, {:g} nm, has {:.1f} % of the power of the strongest, {:g} nm; repeatable within {:.2f} %",
        weakest.x, 100 * weakest.y / strongest.y, strongest.x, 100 * repeatability);
    for (Series::Point& point : spectrum) point.y *= 100 / strongest.y;
    record.plot = to_svg({"Source power", "Wavelength (nm)", "Share of the strongest line (%)", {{"", spectrum}}, {0}});
    return {std::move(record)};
}

std::vector<Record> run_tuning(const Brief& brief, Rig& rig) {
    require_key(!brief.optics.spectrometer.empty(), "optics.spectrometer", "a spectrometer");
    const std::vector<Length> lines = rising_lines(brief);
    const Length centre = (lines.front() + lines.back()) / 2;
    std::vector<std::vector<double>> rows;
    std::vector<double> errors;
    Series measured{"measured", {}, Series::Marks::points};
    for (const Length line : lines) {
        errors.push_back((Length::from_si(rig.read(shot_at(brief, line), brief.optics.spectrometer)) - line) / 1_nm);
        if (std::abs(errors.back()) > 0.03 * (line / 1_nm)) {
            throw unsound(
                fmt::format("the spectrometer reads {:.1f} nm off at {}", errors.back(), lightbench::to_string(line)),
                "Check that it sees the filtered light");
        }
        rows.push_back({1, (line - centre) / 1_nm});
        measured.points.push_back({line / 1_nm, errors.back()});
    }
    const Regression fit(rows, errors);
    if (fit.scatter > 0.5)
        throw unsound(fmt::format("the tuning errors scatter by {:.2f} nm about a line", fit.scatter),
                      "Calibrate a narrower range, with --wavelength");
    const double error = std::hypot(fit.scatter, brief.optics.spectrometer_error / 1_nm);
    Record record = new_record(brief, {"tuning", ""}, {"filter.serial"});
    record.values = {{"tuning", fit.coefficients[0] * 1e-9},
                     {"tuning_error", error * 1e-9},
                     {"tuning_slope", fit.coefficients[1]},
                     {"tuning_centre", centre.si()}};
    record.summary = fmt::format(
        "the filter passes {:+.2f} ± {:.2f} nm from what is asked at {}, and {:+.2f} nm more for each 100 nm",
        fit.coefficients[0], error, lightbench::to_string(centre), 100 * fit.coefficients[1]);
    Series fitted{"fit", measured.points, Series::Marks::line, 1, true};
    for (auto& [x, y] : fitted.points) y = fit.coefficients[0] + fit.coefficients[1] * (x - centre / 1_nm);
    record.plot = to_svg({"Filter tuning", "Asked for (nm)", "True less asked (nm)", {measured, fitted}, {0}});
    return {std::move(record)};
}

std::vector<Record> run_polarizer(const Brief& brief, Rig& rig) {
    constexpr int angles = 12;
    const Optics& optics = brief.optics;
    require_key(!optics.polarizer.empty(), "optics.polarizer", "a polarizer on a rotary stage");
    const auto [lowest, highest] = optics.polarizer_range;
    const Angle span = std::min(highest - lowest, 165_deg);
    if (span < 60_deg) throw unsound("the polarizer may turn by less than 60 degrees", "Widen its limits");
    const Angle first = std::clamp(0_deg, lowest, highest - span);
    const Length line = middle_line(brief);
    Shot shot{calibration_scene(brief, {&line, 1}, true)};
    shot.exposure = measure_light(brief, rig, shot).exposure;

    std::vector<std::vector<double>> rows;
    std::vector<double> rates;
    Series measured{"measured", {}, Series::Marks::points};
    for (int step = 0; step < angles; ++step) {
        // Up through the even steps and down through the odd, so that a drifting source does not look like a turn.
        const int index = step < angles / 2 ? 2 * step : 2 * (angles - step) - 1;
        const Angle angle = first + span * index / (angles - 1);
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
    double least = mean - swing;
    if (const Angle crossed = zero + 90_deg + 180_deg * std::ceil((first - zero - 90_deg) / 180_deg);
        crossed <= highest) {
        shot.settings[optics.polarizer] = crossed.si();
        shot.exposure = std::min(*shot.exposure * 30, optics.longest_exposure);
        least = measure_rate(brief, rig, shot);
    }
    // What the dark level's drift could hide bounds the extinction that can be claimed.
    const double floor = 0.1 / shot.exposure->si();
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

const Procedure power_procedure{
    "power", [](const Brief& brief) { return sole_subject("power", !brief.optics.meter.empty()); }, run_power};
const Procedure tuning_procedure{
    "tuning", [](const Brief& brief) { return sole_subject("tuning", !brief.optics.spectrometer.empty()); },
    run_tuning};
const Procedure polarizer_procedure{
    "polarizer", [](const Brief& brief) { return sole_subject("polarizer", !brief.optics.polarizer.empty()); },
    run_polarizer};

}  // namespace lightbench::calibration
