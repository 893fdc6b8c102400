#include <fmt/format.h>

#include <algorithm>

#include "common/svg_plot.hpp"
#include "daemon/experiments/metalens/scan.hpp"
#include "daemon/report/downloads.hpp"
#include "daemon/report/findings.hpp"

namespace lightbench::daemon::metalens {
namespace {

using namespace report;

constexpr std::size_t most_curves = 8;
constexpr std::size_t most_rows = 200;

/// In the order of `scan_columns`, where each is followed by the twin's.
constexpr std::array titles{"Focal length", "FWHM", "Strehl ratio", "Focusing efficiency"};

struct Scan {
    Length wavelength;
    std::vector<std::size_t> rows;  ///< Of the run's data. The last has its figures.
};

std::vector<Scan> scans_of(const RunData& data, store::Reader& reader) {
    std::map<std::int64_t, Scan> by_number;
    for (const auto& [point, cell] : reader.cells(data.run.id, Plane::column, store::Role::about)) {
        const auto row = std::ranges::lower_bound(data.points, point);
        if (row == data.points.end() || *row != point) continue;
        const Plane plane = Plane::parse(std::get<std::string>(cell));
        by_number[plane.scan].wavelength = plane.wavelength;
        by_number[plane.scan].rows.push_back(row - data.points.begin());
    }
    std::vector<Scan> scans;
    scans.reserve(by_number.size());
    for (auto& [number, scan] : by_number) scans.push_back(std::move(scan));
    return scans;
}

/// Lengths are shown in micrometres, and shares in percent.
std::pair<double, std::string> unit_of(const store::Column& column) {
    if (column.dimension == Dimension::length) return {1e-6, " (um)"};
    return column.dimension == Dimension::fraction ? std::pair(0.01, " (%)") : std::pair(1.0, "");
}

Html figures_table(const RunData& data, std::span<const Scan> scans) {
    std::vector<Html> header{"Wavelength"};
    for (std::size_t figure = 0; figure < titles.size(); ++figure)
        header.insert(header.end(), {titles[figure] + unit_of(scan_columns()[2 * figure]).second, "Twin's"});
    Rows rows;
    for (const Scan& scan : scans.first(std::min(scans.size(), most_rows))) {
        std::vector<Html>& cells = rows.emplace_back(std::vector<Html>{to_string(scan.wavelength)});
        for (const store::Column& column : scan_columns()) {
            const double value = data.value(column.name, scan.rows.back()) / unit_of(column).first;
            const bool has_one_decimal = value >= 10 || column.dimension == Dimension::fraction;
            cells.emplace_back(std::isnan(value) ? "\u2013" : fmt::format("{:.{}f}", value, has_one_decimal ? 1 : 3));
        }
    }
    return table("numbers", header, rows);
}

Html through_focus(const RunData& data, std::span<const Scan> scans) {
    Plot plot{"Through the focus", "Distance from the lens (um)", "Peak, relative to its highest", {}, {0, 1}};
    const std::size_t stride = (scans.size() + most_curves - 1) / most_curves;
    for (std::size_t index = 0; index < scans.size(); index += stride) {
        for (const std::string& source : sources) {
            const bool is_twin = !source.empty();
            Series& series =
                plot.series.emplace_back(Series{is_twin ? "" : to_string(scans[index].wavelength),
                                                {},
                                                is_twin ? Series::Marks::line : Series::Marks::line_and_points,
                                                static_cast<int>(index / stride),
                                                is_twin});
            double highest = 0;
            for (const std::size_t row : scans[index].rows) {
                const Series::Point point{data.value("plane_distance", row) * 1e6,
                                          data.value(source + "plane_peak", row)};
                if (!std::isnan(point.x)) series.points.push_back(point);
                highest = std::fmax(highest, point.y);
            }
            for (Series::Point& point : series.points) point.y /= highest;
            std::ranges::sort(series.points, {}, &Series::Point::x);
        }
    }
    return plot_figure(plot);
}

Html against_wavelength(const RunData& data, std::vector<Scan> scans) {
    std::ranges::stable_sort(scans, {}, &Scan::wavelength);
    if (scans.front().wavelength == scans.back().wavelength) return {};
    Html plots;
    for (std::size_t figure = 0; figure < titles.size(); ++figure) {
        const auto [unit, label] = unit_of(scan_columns()[2 * figure]);
        Plot plot{
            titles[figure],
            "Wavelength (nm)",
            titles[figure] + label,
            {{"camera", {}, Series::Marks::line_and_points, 0}, {"twin", {}, Series::Marks::line_and_points, 0, true}}};
        if (figure > 0) plot.y_includes = {0};
        for (std::size_t source = 0; source < sources.size(); ++source) {
            for (const Scan& scan : scans) {
                plot.series[source].points.push_back(
                    {scan.wavelength / 1_nm,
                     data.value(scan_columns()[2 * figure + source].name, scan.rows.back()) / unit});
            }
        }
        plots += plot_figure(plot);
    }
    return plots;
}

}  // namespace

void report_scans(const RunData& data, Findings& findings) {
    if (data.find("plane_distance") == nullptr) return;
    const std::vector<Scan> scans = scans_of(data, findings.reader);
    if (scans.empty()) return;
    findings.body += tag("h3", "The lens") + figures_table(data, scans) +
                     tag("p class=note",
                         "The efficiency is the light within three times the FWHM of the focus, over all that falls on "
                         "the lens. The Strehl ratio is against a perfect lens of the same diameter and focal length, "
                         "with the same light near its focus. The twin is dotted.") +
                     tag("div class=plots", through_focus(data, scans) + against_wavelength(data, scans));
}

}  // namespace lightbench::daemon::metalens
