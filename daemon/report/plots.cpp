#include "daemon/report/plots.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "common/csv_text.hpp"
#include "common/svg_plot.hpp"
#include "daemon/report/downloads.hpp"

namespace lightbench::daemon::report {
namespace {

constexpr std::size_t most_bins = 300;
/// The numbers of a larger map would make the page large. An export has them.
constexpr std::size_t most_map_numbers = 10'000;

/// Sorts a variable's values into bins: one for each value where they are few, and otherwise even ones.
class Bins {
public:
    explicit Bins(const Variable& variable) : range_(statistics_of(variable.values)) {
        std::set<double> distinct;
        for (const double value : variable.values) {
            if (std::isfinite(value) && distinct.insert(value).second && distinct.size() > most_bins) return;
        }
        levels_.assign(distinct.begin(), distinct.end());
    }

    int count() const { return static_cast<int>(levels_.empty() ? most_bins : levels_.size()); }
    const Statistics& range() const { return range_; }
    /// The value that a bin stands for.
    double centre(int bin) const {
        return levels_.empty() ? std::lerp(range_.least, range_.most, (bin + 0.5) / count()) : levels_[bin];
    }

    int operator()(double value) const {
        if (!levels_.empty()) return static_cast<int>(std::ranges::lower_bound(levels_, value) - levels_.begin());
        return std::min(count() - 1, static_cast<int>((value - range_.least) / (range_.most - range_.least) * count()));
    }

private:
    Statistics range_;
    std::vector<double> levels_;
};

struct MapAxis {
    const Variable& variable;
    const Bins& bins;

    std::string cell(int bin, const DisplayUnit& unit) const {
        return variable.is_text() ? csv_text(variable.text(bins.centre(bin)))
                                  : fmt::format("{:.9g}", bins.centre(bin) / unit.size);
    }
};

/// As CSV, with the axes in the first row and column. `cells` has its last row at the least value.
std::string map_numbers(const Array2<Statistics>& cells, const Variable& reading, MapAxis across, MapAxis up) {
    if (cells.size() > most_map_numbers) return {};
    const DisplayUnit unit(reading);
    const DisplayUnit x_unit(across.variable);
    const DisplayUnit y_unit(up.variable);
    std::string text = csv_text(fmt::format("{}: {} \\ {}", unit.label, y_unit.label, x_unit.label));
    for (int column = 0; column < cells.columns(); ++column) text += "," + across.cell(column, x_unit);
    for (int row = 0; row < cells.rows(); ++row) {
        text += "\n" + up.cell(row, y_unit);
        for (int column = 0; column < cells.columns(); ++column) {
            const double mean = cells(cells.rows() - 1 - row, column).mean();
            text += std::isfinite(mean) ? fmt::format(",{:.9g}", mean / unit.size) : ",";
        }
    }
    return text + "\n";
}

std::string map_svg(const std::string& title, const std::string& url, MapAxis across, MapAxis up,
                    const Variable& reading, const Statistics& range) {
    constexpr double side = 300;
    const auto labels = [&](MapAxis axis, double start, double line) {
        return svg_text(start, line, axis.variable.text(axis.bins.range().least), "start") +
               svg_text(start + side / 2, line, axis.variable.column.name) +
               svg_text(start + side, line, axis.variable.text(axis.bins.range().most), "end");
    };
    return svg_file(350, 385, title,
                    svg_text(30, 18, title, "start") + svg_image(30, 28, side, side, url) + labels(across, 30, 344) +
                        R"svg(<g transform="rotate(-90)">)svg" + labels(up, -328, 22) + "</g>" +
                        svg_text(124, 370, reading.text(range.least), "end") +
                        svg_image(130, 360, 100, 12, ramp_url(Palette::brightness)) +
                        svg_text(236, 370, reading.text(range.most), "start"));
}

}  // namespace

std::size_t count_levels(const Variable& variable) { return Bins(variable).count(); }

Html map_of(const Variable& reading, const Variable& across, const Variable& up, const std::string& remark) {
    const Bins columns(across);
    const Bins rows(up);
    Array2<Statistics> cells({rows.count(), columns.count()});
    for (std::size_t row = 0; row < reading.values.size(); ++row) {
        if (std::isfinite(across.values[row] + up.values[row])) {
            cells(rows.count() - 1 - rows(up.values[row]), columns(across.values[row])).add(reading.values[row]);
        }
    }
    Statistics range;
    for (const Statistics& cell : cells.values()) range.add(cell.mean());
    Image image(cells.shape());
    std::ranges::transform(cells.values(), image.data(),
                           [&](const Statistics& cell) { return cell.mean() - range.least; });
    const auto axis = [](const char* opening, const Variable& variable, const Bins& bins) {
        return tag(opening, tag("span", variable.text(bins.range().least)) + tag("span", variable.column.name) +
                                tag("span", variable.text(bins.range().most)));
    };
    const std::string title = reading.column.name + remark;
    const std::string url = picture_url(image, 0, static_cast<float>(range.most - range.least), Palette::brightness);
    return tag(
        "figure class=map",
        tag("b", title) + axis("div class=up", up, rows) + picture(url, "A map of " + reading.column.name) +
            axis("div class=across", across, columns) +
            tag("figcaption", colour_bar(Palette::brightness, reading.text(range.least), reading.text(range.most))) +
            download_links(title, map_svg(title, url, {across, columns}, {up, rows}, reading, range),
                           map_numbers(cells, reading, {across, columns}, {up, rows})));
}

std::map<double, std::vector<Series::Point>> mean_curves(const Variable& reading, const Variable& across,
                                                         const Variable* by) {
    std::map<double, std::vector<Series::Point>> curves;
    for (std::size_t row = 0; row < reading.values.size(); ++row) {
        const double level = by != nullptr ? by->values[row] : 0;
        if (std::isfinite(level + across.values[row] + reading.values[row]))
            curves[level].push_back({across.values[row], reading.values[row]});
    }
    for (auto& [level, points] : curves) {
        if (!std::ranges::is_sorted(points, {}, &Series::Point::x)) std::ranges::sort(points, {}, &Series::Point::x);
        auto mean = points.begin();
        for (auto point = points.begin(); point != points.end(); ++mean) {
            Statistics same_x;
            const double x = point->x;
            for (; point != points.end() && point->x == x; ++point) same_x.add(point->y);
            *mean = {x, same_x.mean(), same_x.deviation()};
        }
        points.erase(mean, points.end());
    }
    return curves;
}

std::vector<Series::Point> in_units(std::vector<Series::Point> points, const DisplayUnit& x, const DisplayUnit& y) {
    for (Series::Point& point : points) point = {point.x / x.size, point.y / y.size, point.spread / y.size};
    return points;
}

Html curves_of(const Variable& reading, const Variable& across, const Variable* by, const std::string& remark) {
    const DisplayUnit x_unit(across);
    const DisplayUnit y_unit(reading);
    Plot plot{reading.column.name + remark, x_unit.label, y_unit.label, {}, {}, across.labels};
    for (auto& [level, points] : mean_curves(reading, across, by)) {
        plot.series.push_back({by != nullptr ? by->column.name + " " + by->text(level) : "",
                               in_units(std::move(points), x_unit, y_unit),
                               across.is_text() ? Series::Marks::points : Series::Marks::line_and_points});
    }
    return plot_figure(plot);
}

std::vector<std::size_t> spread(std::size_t count, std::size_t most) {
    std::vector<std::size_t> chosen(std::min(count, most));
    for (std::size_t index = 1; index < chosen.size(); ++index)
        chosen[index] = index * (count - 1) / (chosen.size() - 1);
    return chosen;
}

}  // namespace lightbench::daemon::report
