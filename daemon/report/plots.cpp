#include "daemon/report/plots.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "common/svg_plot.hpp"

namespace lightbench::daemon::report {
namespace {

constexpr std::size_t most_bins = 300;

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
    const std::vector<double>& levels() const { return levels_; }

    int operator()(double value) const {
        if (!levels_.empty()) return static_cast<int>(std::ranges::lower_bound(levels_, value) - levels_.begin());
        return std::min(count() - 1, static_cast<int>((value - range_.least) / (range_.most - range_.least) * count()));
    }

private:
    Statistics range_;
    std::vector<double> levels_;
};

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
    return tag(
        "figure class=map",
        tag("b", reading.column.name + remark) + axis("div class=up", up, rows) +
            picture(picture_url(image, 0, static_cast<float>(range.most - range.least), Palette::brightness),
                    "A map of " + reading.column.name) +
            axis("div class=across", across, columns) +
            tag("figcaption", colour_bar(Palette::brightness, reading.text(range.least), reading.text(range.most))));
}

Html curves_of(const Variable& reading, const Variable& across, const Variable* by, const std::string& remark) {
    const DisplayUnit x_unit(across);
    const DisplayUnit y_unit(reading);
    Plot plot{reading.column.name + remark, x_unit.label, y_unit.label, {}, {}, across.labels};
    for (const double level : by != nullptr ? Bins(*by).levels() : std::vector{0.0}) {
        std::vector<Series::Point> points;
        for (std::size_t row = 0; row < reading.values.size(); ++row) {
            if ((by != nullptr && by->values[row] != level) || !std::isfinite(across.values[row] + reading.values[row]))
                continue;
            points.push_back({across.values[row] / x_unit.size, reading.values[row] / y_unit.size});
        }
        if (!std::ranges::is_sorted(points, {}, &Series::Point::x)) std::ranges::sort(points, {}, &Series::Point::x);
        Series& series =
            plot.series.emplace_back(Series{by != nullptr ? by->column.name + " " + by->text(level) : "",
                                            {},
                                            across.is_text() ? Series::Marks::points : Series::Marks::line_and_points});
        for (auto point = points.begin(); point != points.end();) {
            Statistics same_x;
            const double x = point->x;
            for (; point != points.end() && point->x == x; ++point) same_x.add(point->y);
            series.points.push_back({x, same_x.mean()});
        }
    }
    return Html::trusted(to_svg(plot));
}

std::vector<std::size_t> spread(std::size_t count, std::size_t most) {
    std::vector<std::size_t> chosen(std::min(count, most));
    for (std::size_t index = 1; index < chosen.size(); ++index)
        chosen[index] = index * (count - 1) / (chosen.size() - 1);
    return chosen;
}

}  // namespace lightbench::daemon::report
