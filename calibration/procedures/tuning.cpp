// The tunable filter's true wavelength, as a straight line through its errors at a few wavelengths.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "calibration/procedures/procedures.hpp"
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

struct TuningPoint {
    Length asked;
    Length error;  ///< The true wavelength, less that.
};

std::vector<TuningPoint> by_spectrometer(const Brief& brief, Rig& rig) {
    std::vector<TuningPoint> points;
    for (const Length line : rising_lines(brief)) {
        const Length error = Length::from_si(rig.read(shot_for_reading(brief, line), brief.optics.spectrometer)) - line;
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

std::vector<Reading> scan_across(const Brief& brief, Rig& rig, std::size_t filter) {
    const Optics& optics = brief.optics;
    const Length known = optics.line_filters[filter].wavelength;
    const Length step = std::max(optics.bandwidth / 4, known / 1000);
    const int steps = static_cast<int>((largest_error * known + optics.bandwidth) / step);
    std::vector<Reading> scan;
    for (int index = -steps; index <= steps; ++index) {
        const Length asked = known + index * step;
        if (asked < optics.tuning_range[0] || asked > optics.tuning_range[1]) continue;
        Shot shot = shot_for_reading(brief, asked);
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

std::vector<TuningPoint> by_line_filters(const Brief& brief, Rig& rig) {
    std::vector<TuningPoint> points;
    for (std::size_t index = 0; const auto& [known, by_hand] : brief.optics.line_filters) {
        const std::string name = fmt::format("the {:g} nm filter", known / 1_nm);
        if (by_hand) rig.rest("Put " + name + " in the beam, before the meter");
        const std::vector<Reading> scan = scan_across(brief, rig, index++);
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

/// How many times the error of one point a straight line through them has, at `line`.
double magnification(const std::vector<TuningPoint>& points, Length line) {
    const auto count = static_cast<double>(points.size());
    Length mean;
    for (const TuningPoint& point : points) mean += point.asked / count;
    double squares = 0;
    for (const TuningPoint& point : points) squares += std::pow((point.asked - mean) / 1_nm, 2);
    return std::sqrt(1 / count + std::pow((line - mean) / 1_nm, 2) / squares);
}

/// The tuning error at `line` in nanometres, as a curve through the points gives it. Two points show no bend, so
/// they are given the usual one.
double on_curve(const std::vector<TuningPoint>& points, Length line) {
    std::vector<Regression::Row> rows;
    std::vector<double> errors;
    const bool shows_bend = points.size() > 2;
    for (const auto& [asked, error] : points) {
        const double away = (asked - line) / 100_nm;
        rows.push_back({1, away, shows_bend ? away * away : 0});
        errors.push_back(error / 1_nm - (shows_bend ? 0 : usual_bend / 1_nm * away * away));
    }
    return Regression(rows, errors).coefficients[0];
}

Record record_of(const Brief& brief, const std::vector<TuningPoint>& points, Length error_of_standard) {
    const std::vector<Length> lines = rising_lines(brief);
    const auto [bluest, reddest] = std::ranges::minmax(points, {}, &TuningPoint::asked);
    const Length centre = (bluest.asked + reddest.asked) / 2;
    const bool has_slope = reddest.asked - bluest.asked >= least_span;
    if (!has_slope && std::max(abs(lines.front() - centre), abs(lines.back() - centre)) > largest_error * centre) {
        throw unsound(fmt::format("the tuning at {:.0f} nm says nothing about the bench's other lines", centre / 1_nm),
                      "Add a line filter at another wavelength, or name only nearby lines with --wavelength");
    }
    std::vector<std::vector<double>> rows;
    std::vector<double> errors;
    Series measured{"measured", {}, Series::Marks::points};
    for (const auto& [asked, error] : points) {
        rows.push_back(has_slope ? std::vector{1.0, (asked - centre) / 1_nm} : std::vector{1.0});
        errors.push_back(error / 1_nm);
        measured.points.push_back({asked / 1_nm, error / 1_nm});
    }
    const Regression fit(rows, errors);
    if (fit.scatter > most_scatter / 1_nm) {
        throw unsound(fmt::format("the tuning errors scatter by {:.2f} nm about a line", fit.scatter),
                      "Calibrate a narrower range: name its lines with --wavelength, or list fewer line filters");
    }
    const double offset = fit.coefficients[0];
    const double slope = has_slope ? fit.coefficients[1] : 0;
    // The standards' errors may be alike, so more points do not shrink them.
    const double error_of_point = std::hypot(fit.scatter, error_of_standard / 1_nm);
    double error = error_of_point;
    for (const Length line : lines) {
        if (!has_slope) break;
        const Parts straight_and_bent{{offset + slope * ((line - centre) / 1_nm)}, {on_curve(points, line)}};
        error = std::max(
            error, covering_error(error_of_point * std::max(1.0, magnification(points, line)), {straight_and_bent}));
    }

    Record record = new_record(brief, {"tuning", ""}, {"filter.serial"});
    record.values = {{"tuning", offset * 1e-9},
                     {"tuning_error", error * 1e-9},
                     {"tuning_slope", slope},
                     {"tuning_centre", centre.si()}};
    record.summary = fmt::format(
        "the filter passes {:+.2f} ± {:.2f} nm from what is asked at {:.1f} nm, and {}", offset, error, centre / 1_nm,
        has_slope ? fmt::format("{:+.2f} nm more for each 100 nm", 100 * slope) : "was not measured elsewhere");
    if (brief.records.contains({"twin", ""}))
        record.summary += "; the fitted twin keeps its old tuning until 'lightbench calibrate twin'";
    Series fitted{"fit", {}, Series::Marks::line, 1, true};
    for (const Length end : {bluest.asked, reddest.asked})
        fitted.points.push_back({end / 1_nm, offset + slope * ((end - centre) / 1_nm)});
    record.plot = to_svg({"Filter tuning", "Asked for (nm)", "True less asked (nm)", {measured, fitted}, {0}});
    return record;
}

std::vector<Record> run(const Brief& brief, Rig& rig) {
    const Optics& optics = brief.optics;
    if (!optics.spectrometer.empty()) return {record_of(brief, by_spectrometer(brief, rig), optics.spectrometer_error)};
    if (optics.line_filters.empty()) {
        throw unsound("this calibration needs a spectrometer, or line filters before a meter",
                      "Add 'optics.spectrometer' or 'optics.line_filters' to the bench file");
    }
    return {record_of(brief, by_line_filters(brief, rig), optics.line_filter_error)};
}

/// `calibrate all` calls no operator.
std::vector<Subject> subjects(const Brief& brief) {
    const std::vector<LineFilter>& filters = brief.optics.line_filters;
    const bool has_wheel = !filters.empty() && std::ranges::none_of(filters, &LineFilter::by_hand);
    return sole_subject("tuning", !brief.optics.spectrometer.empty() || has_wheel);
}

}  // namespace

const Procedure tuning_procedure{"tuning", subjects, run};

}  // namespace lightbench::calibration
