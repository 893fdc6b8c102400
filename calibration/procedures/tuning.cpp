// The tunable filter's true wavelength, as the simplest curve that its errors at a few wavelengths support.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "calibration/procedures/procedures.hpp"
#include "calibration/tuning_curve.hpp"
#include "common/svg_plot.hpp"

namespace lightbench::calibration {
namespace {

/// As a share of the wavelength. A larger error is a mistake in the set-up.
constexpr double largest_error = 0.03;
constexpr Length most_scatter = 0.5_nm;
/// How far an acousto-optic filter's tuning may leave its tangent in 100 nm.
constexpr Length usual_bend = 1_nm;
/// Between points that lie closer together than this, a slope would be only their errors.
constexpr Length least_span = 10_nm;
/// A real crystal is an S away from its maker's cubic. So many lines show that, with readings to spare.
constexpr std::size_t usual_lines = 10;
constexpr int highest_degree = 5;
/// A scatter below this is not worth a higher degree.
constexpr Length least_scatter = 0.01_nm;

struct TuningPoint {
    Length asked;
    Length error;  ///< The true wavelength, less that.
};

/// The bench's lines, and more in the widest gaps between them.
std::vector<Length> lines_to_read(const Context& context) {
    std::vector<Length> lines = rising_lines(context);
    while (lines.size() > 1 && lines.size() < usual_lines) {
        auto widest = lines.begin() + 1;
        for (auto line = widest; line != lines.end(); ++line) {
            if (line[0] - line[-1] > widest[0] - widest[-1]) widest = line;
        }
        if (widest[0] - widest[-1] < 2 * least_span) break;
        lines.insert(widest, std::round((widest[0] + widest[-1]) / 1_nm) * 0.5_nm);
    }
    return lines;
}

std::vector<TuningPoint> by_spectrometer(const Context& context, Rig& rig) {
    std::vector<TuningPoint> points;
    for (const Length line : lines_to_read(context)) {
        const Length error =
            Length::from_si(rig.read(shot_for_reading(context, line), context.optics.spectrometer)) - line;
        points.push_back({line, error});
        if (abs(error) <= largest_error * line) continue;
        throw unsound(
            fmt::format("the spectrometer reads {:.1f} nm off at {}", error / 1_nm, lightbench::to_string(line)),
            "Check that it sees the filtered light");
    }
    return points;
}

struct Reading {
    Length asked;
    double power;
};

std::vector<Reading> scan_across(const Context& context, Rig& rig, std::size_t filter) {
    const Optics& optics = context.optics;
    const Length known = optics.line_filters[filter].wavelength;
    const Length step = std::max(optics.bandwidth / 4, known / 1000);
    const int steps = static_cast<int>((largest_error * known + optics.bandwidth) / step);
    std::vector<Reading> scan;
    for (int index = -steps; index <= steps; ++index) {
        const Length asked = known + index * step;
        if (asked < optics.tuning_range[0] || asked > optics.tuning_range[1]) continue;
        Shot shot = shot_for_reading(context, asked);
        shot.line_filter = filter;
        scan.push_back({asked, rig.read(shot, optics.meter)});
    }
    return scan;
}

/// Midway between the flanks at half height, which a flat top and side lobes do not sway. No value unless the scan
/// holds one whole peak, three readings wide or more.
std::optional<Length> middle_of_peak(const std::vector<Reading>& scan) {
    const auto [lowest, highest] = std::ranges::minmax(scan, {}, &Reading::power);
    if (!(highest.power > 4 * std::abs(lowest.power))) return std::nullopt;
    const double half = (lowest.power + highest.power) / 2;
    const auto is_high = [&](const Reading& reading) { return reading.power > half; };
    const auto first = std::ranges::find_if(scan, is_high);
    const auto end = std::find_if(scan.rbegin(), scan.rend(), is_high).base();
    if (first == scan.begin() || end == scan.end() || end - first < 3 || !std::all_of(first, end, is_high))
        return std::nullopt;
    const auto flank = [&](const Reading& from, const Reading& to) {
        return from.asked + (to.asked - from.asked) * ((half - from.power) / (to.power - from.power));
    };
    return (flank(first[-1], first[0]) + flank(end[-1], end[0])) / 2;
}

std::vector<TuningPoint> by_line_filters(const Context& context, Rig& rig) {
    std::vector<TuningPoint> points;
    for (std::size_t index = 0; const auto& [known, by_hand] : context.optics.line_filters) {
        const std::string name = fmt::format("the {:g} nm filter", known / 1_nm);
        if (by_hand) rig.rest("Put " + name + " in the beam, before the meter");
        const std::vector<Reading> scan = scan_across(context, rig, index++);
        rig.rest(by_hand ? "Take " + name + " out" : "");
        const std::optional<Length> asked = middle_of_peak(scan);
        if (!asked) {
            throw unsound(fmt::format("behind {}, the meter shows no one whole peak from {:.0f} to {:.0f} nm", name,
                                      scan.front().asked / 1_nm, scan.back().asked / 1_nm),
                          "Check that this filter is the one in the beam, the source's power, and 'optics.bandwidth'");
        }
        points.push_back({*asked, known - *asked});
    }
    return points;
}

/// In nanometres. `curve` gives the variable.
Regression polynomial_through(const std::vector<TuningPoint>& points, const TuningCurve& curve, int degree) {
    std::vector<Regression::Row> rows;
    std::vector<double> errors;
    for (const auto& [asked, error] : points) {
        rows.push_back(curve.factors(asked, degree));
        errors.push_back(error / 1_nm);
    }
    return {rows, errors};
}

/// A higher degree must leave a point to spare, and halve the noise, which allows for how few those are.
int supported_degree(const std::vector<TuningPoint>& points, const TuningCurve& curve) {
    const int highest = std::min(
        {highest_degree, static_cast<int>(points.size()) - 2, static_cast<int>(2 * curve.half_range / least_span)});
    int best = 1;
    double noise = polynomial_through(points, curve, best).noise();
    for (int degree = 2; degree <= highest && noise > least_scatter / 1_nm; ++degree) {
        const double higher = polynomial_through(points, curve, degree).noise();
        if (higher < noise / 2) std::tie(best, noise) = std::pair(degree, higher);
    }
    return best;
}

/// The error at `line` in nanometres, by a curve of the next degree that goes on bending beyond the points. Two points
/// show no bend, so they are given the usual one.
double on_next_curve(std::vector<TuningPoint> points, int degree, Length line) {
    const TuningCurve about_line{.centre = line, .half_range = line};
    if (points.size() > 2) return polynomial_through(points, about_line, degree + 1).coefficients[0];
    for (auto& [asked, error] : points) error -= usual_bend * std::pow((asked - line) / 100_nm, 2);
    return polynomial_through(points, about_line, 1).coefficients[0];
}

std::string plot_of(const std::vector<TuningPoint>& points, const TuningCurve& curve) {
    Series measured{"measured", {}, Series::Marks::points};
    for (const auto& [asked, error] : points) measured.points.push_back({asked / 1_nm, error / 1_nm});
    Series fitted{"fit", {}, Series::Marks::line, 1, true};
    for (int step = -20; step <= 20; ++step) {
        const Length asked = curve.centre + curve.half_range * step / 20;
        fitted.points.push_back({asked / 1_nm, curve.error_at(asked) / 1_nm});
    }
    return to_svg({"Filter tuning", "Asked for (nm)", "True less asked (nm)", {measured, fitted}, {0}});
}

std::string shape_of(const TuningCurve& curve, int degree) {
    if (degree == 0) return "was not measured elsewhere";
    if (degree == 1) return fmt::format("{:+.2f} nm more for each 100 nm", curve.coefficients[1] / 1_nm);
    const auto at = [&](Length asked) {
        return fmt::format("{:+.2f} nm at {:.1f} nm", curve.error_at(asked) / 1_nm, asked / 1_nm);
    };
    return fmt::format("{} and {}, on a curve of degree {}", at(curve.centre - curve.half_range),
                       at(curve.centre + curve.half_range), degree);
}

Record record_of(const Context& context, const std::vector<TuningPoint>& points, Length error_of_standard) {
    const std::vector<Length> lines = rising_lines(context);
    const auto [bluest, reddest] = std::ranges::minmax(points, {}, &TuningPoint::asked);
    TuningCurve curve{(bluest.asked + reddest.asked) / 2, (reddest.asked - bluest.asked) / 2};
    const Length centre = curve.centre;
    const int degree = 2 * curve.half_range >= least_span ? supported_degree(points, curve) : 0;
    if (degree == 0 && std::max(abs(lines.front() - centre), abs(lines.back() - centre)) > largest_error * centre) {
        throw unsound(fmt::format("the tuning at {:.0f} nm says nothing about the bench's other lines", centre / 1_nm),
                      "Add a line filter at another wavelength, or name only nearby lines with --wavelength");
    }
    const Regression fit = polynomial_through(points, curve, degree);
    if (fit.scatter > most_scatter / 1_nm) {
        throw unsound(fmt::format("the tuning errors scatter by {:.2f} nm about any curve that {} points support",
                                  fit.scatter, points.size()),
                      context.optics.spectrometer.empty()
                          ? "Check each line filter's wavelength. A real tuning curve can need five filters"
                          : "Check that the spectrometer sees one steady line");
    }
    for (const double coefficient : fit.coefficients) curve.coefficients.push_back(coefficient * 1_nm);
    curve.coefficients.resize(std::max(degree, 1) + 1);
    // The standards' errors may be alike, so more points do not shrink them.
    const double error_of_point = std::hypot(fit.scatter, error_of_standard / 1_nm);
    double error = error_of_point;
    for (const Length line : lines) {
        if (degree == 0) break;
        const Parts both_curves{{curve.error_at(line) / 1_nm}, {on_next_curve(points, degree, line)}};
        const double magnification = std::max(1.0, fit.magnification(curve.factors(line, degree)));
        error = std::max(error, covering_error(error_of_point * magnification, {both_curves}));
    }

    Record record = new_record(context, {"tuning", ""}, {"filter.serial"});
    curve.store_in(record.values);
    record.values["tuning_error"] = error * 1e-9;
    record.summary = fmt::format("the filter passes {:+.2f} ± {:.2f} nm from what is asked at {:.1f} nm, and {}",
                                 fit.coefficients[0], error, centre / 1_nm, shape_of(curve, degree));
    if (context.records.contains({"twin", ""}))
        record.summary += "; the fitted twin keeps its old tuning until 'lightbench calibrate twin'";
    record.plot = plot_of(points, curve);
    return record;
}

std::vector<Record> run(const Context& context, Rig& rig) {
    const Optics& optics = context.optics;
    if (!optics.spectrometer.empty())
        return {record_of(context, by_spectrometer(context, rig), optics.spectrometer_error)};
    if (optics.line_filters.empty()) {
        throw unsound("this calibration needs a spectrometer, or line filters before a meter",
                      "Add 'optics.spectrometer' or 'optics.line_filters' to the bench file");
    }
    return {record_of(context, by_line_filters(context, rig), optics.line_filter_error)};
}

/// `calibrate all` calls no operator.
std::vector<Subject> subjects(const Context& context) {
    const std::vector<LineFilter>& filters = context.optics.line_filters;
    const bool has_wheel = !filters.empty() && std::ranges::none_of(filters, &LineFilter::by_hand);
    return sole_subject("tuning", !context.optics.spectrometer.empty() || has_wheel);
}

}  // namespace

const Procedure tuning_procedure{"tuning", subjects, run};

}  // namespace lightbench::calibration
