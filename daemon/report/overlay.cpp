#include "daemon/report/overlay.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/thinning.hpp"
#include "daemon/report/downloads.hpp"
#include "daemon/report/plots.hpp"
#include "daemon/store/columns.hpp"
#include "daemon/store/packed_columns.hpp"

namespace lightbench::daemon::report {
namespace {

constexpr std::size_t most_figures = 12;
constexpr std::size_t most_results_a_run = 100;
/// A run has a curve for each value of an outer sweep, if that has no more. Its other sweeps are averaged.
constexpr std::size_t most_branches = 3;
/// A longer trace is binned first.
constexpr std::size_t most_values_an_array = 16384;
constexpr std::size_t most_arrays_averaged = 64;

/// An experiment's chief scores come first, then what else was computed, and then the readings.
int rank_of(const store::Column& column) {
    const std::string stem = column.name.substr(0, column.name.find('@'));
    if (stem == "pcc_capture_object" || stem == "pcc_capture_twin" || stem == "efficiency_capture") return 0;
    return column.derived ? 1 : 2;
}

/// One of the `outer` sweeps that has few values, if any has. A mean over kinds, such as forward and backward, says
/// less than a mean over numbers, so the outermost text goes before the innermost number.
const Variable* branching(std::span<const Variable* const> outer) {
    const Variable* chosen = nullptr;
    for (const Variable* each : outer) {
        if (count_levels(*each) <= most_branches && (chosen == nullptr || !chosen->is_text())) chosen = each;
    }
    return chosen;
}

}  // namespace

void Overlay::add(store::Reader& reader, const RunData& data) {
    if (data.run.kind == "calibration" || data.run.kind == "fit" || runs_.contains(data.run.id)) return;
    runs_[data.run.id] = {data.run.name, data.fields, data.run.is_virtual};
    for (std::size_t results = 0; const Variable& variable : data.variables) {
        const bool is_result = variable.column.role == store::Role::result && !variable.is_text() &&
                               data.find(variable.column.name, store::Role::asked) == nullptr;
        if (is_result && statistics_of(variable.values).count > 0 && ++results <= most_results_a_run)
            add_numbers(data, variable);
        if (!variable.rows_with_array.empty()) add_arrays(reader, data, variable);
    }
}

void Overlay::add_arrays(store::Reader& reader, const RunData& data, const Variable& arrays) {
    const store::Column& column = arrays.column;
    std::vector<std::int64_t> points;
    for (const std::size_t index : spread(arrays.rows_with_array.size(), most_arrays_averaged))
        points.push_back(data.points[arrays.rows_with_array[index]]);
    store::ArraySample sample = store::sample_arrays(reader, data.run.id, column, points, most_values_an_array);
    Variable places{{store::axis_name(data.columns, column), store::Role::asked, column.axis->dimension}};
    for (std::size_t row = 0; row < points.size(); ++row)
        places.values.insert(places.values.end(), sample.axis.begin(), sample.axis.end());
    add_curves(data.run.id, {column, std::move(sample.values)}, places, nullptr);
}

void Overlay::add_numbers(const RunData& data, const Variable& result) {
    auto swept = data.swept_for(result.column, statistics_of(result.values).count);
    // A script's points lie on no grid, but one that varies a single parameter has traced a curve.
    if (data.run.axes.empty() && data.swept.size() == 1) swept = data.swept;
    const bool is_one_value = statistics_of(result.values).count == 1;
    const Variable across = !swept.empty() ? *swept.back()
                            : is_one_value
                                ? Variable{{"Run"}, std::vector(data.points.size(), 0.0), {std::to_string(data.run.id)}}
                                : data.point_numbers();
    add_curves(data.run.id, result, across, swept.empty() ? nullptr : branching(swept.first(swept.size() - 1)));
}

void Overlay::add_curves(store::RunId run, const Variable& result, const Variable& across, const Variable* by) {
    auto figure = std::ranges::find_if(figures_, [&](const Figure& each) {
        return each.result.name == result.column.name && each.result.dimension == result.column.dimension &&
               each.across.column.name == across.column.name && each.across.is_text() == across.is_text() &&
               each.across.column.dimension == across.column.dimension;
    });
    if (figure == figures_.end()) figure = figures_.insert(figure, {result.column, {across.column}});

    for (auto& [level, points] : mean_curves(result, across, by)) {
        Curve curve{run, by != nullptr ? by->text(level) : "", thinned(points)};
        for (Series::Point& point : curve.points) {
            if (!across.is_text()) break;
            std::vector<std::string>& labels = figure->across.labels;
            auto place = std::ranges::find(labels, across.text(point.x));
            if (place == labels.end()) place = labels.insert(place, across.text(point.x));
            point.x = static_cast<double>(place - labels.begin());
        }
        figure->curves.push_back(std::move(curve));
    }
}

std::string Overlay::label_of(store::RunId run) const {
    const auto& [name, fields, is_virtual] = runs_.at(run);
    std::vector<std::string> differing;
    for (const auto& [field, value] : fields) {
        const bool is_shared = std::ranges::all_of(runs_, [&](const auto& other) {
            return other.second.fields.contains(field) && other.second.fields.at(field) == value;
        });
        if (!is_shared) differing.push_back(value);
    }
    const bool stands_out =
        is_virtual && std::ranges::any_of(runs_, [](const auto& other) { return !other.second.is_virtual; });
    return fmt::format("{}{}: {}", run, stands_out ? " (simulated)" : "",
                       differing.empty() ? name : fmt::to_string(fmt::join(differing, ", ")));
}

Html Overlay::plot_of(const Figure& figure) const {
    Variable across = figure.across;
    Variable up{figure.result};
    for (const Curve& curve : figure.curves) {
        for (const Series::Point& point : curve.points) {
            across.values.push_back(point.x);
            up.values.push_back(point.y);
        }
    }
    const DisplayUnit x_unit(across);
    const DisplayUnit y_unit(up);
    Plot plot{figure.result.name, x_unit.label, y_unit.label, {}, {}, across.labels};
    for (const Curve& curve : figure.curves) {
        plot.series.push_back({label_of(curve.run) + (curve.branch.empty() ? "" : ", " + curve.branch),
                               in_units(curve.points, x_unit, y_unit),
                               across.is_text() ? Series::Marks::points : Series::Marks::line_and_points});
    }
    return plot_figure(plot);
}

Html Overlay::section() const {
    std::vector<const Figure*> shared;
    for (const Figure& figure : figures_) {
        if (!figure.curves.empty() && figure.curves.front().run != figure.curves.back().run) shared.push_back(&figure);
    }
    if (shared.empty()) return {};
    std::ranges::stable_sort(shared, {}, [](const Figure* figure) { return rank_of(figure->result); });
    Html plots;
    for (const Figure* figure : std::span(shared).first(std::min(shared.size(), most_figures)))
        plots += plot_of(*figure);
    std::string note =
        "Each curve is named by its run's number, and by the fields in which the runs differ. "
        "Where points share a place, it shows their mean and standard deviation. "
        "A spectrum or trace is the mean over up to 64 of its run's points.";
    if (shared.size() > most_figures)
        note += fmt::format(" {} more results are not plotted.", shared.size() - most_figures);
    return tag("section",
               tag("h2 id=overlay", "The runs together") + tag("div class=plots", plots) + tag("p class=note", note));
}

}  // namespace lightbench::daemon::report
