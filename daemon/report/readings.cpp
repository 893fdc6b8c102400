#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "daemon/exchange/own_results.hpp"
#include "daemon/report/plots.hpp"
#include "daemon/report/sections.hpp"
#include "daemon/store/columns.hpp"

namespace lightbench::daemon::report {
namespace {

constexpr std::size_t most_plots = 9;
constexpr std::size_t most_plots_of_results = 24;

bool is_on_grid(const RunData& data) { return !data.swept.empty() && !data.run.axes.empty(); }

/// Empty for a result that has one value in the whole run.
Html plot_of(const RunData& data, const Variable& reading) {
    const std::size_t count = statistics_of(reading.values).count;
    if (reading.column.derived && count < 2) return {};
    const auto swept = data.swept_for(reading.column, count);
    if (swept.empty()) return curves_of(reading, data.point_numbers(), nullptr);
    const Variable* outer = swept.size() > 1 ? swept[swept.size() - 2] : nullptr;
    return outer != nullptr && count_levels(*outer) > most_curves ? map_of(reading, *swept.back(), *outer)
                                                                  : curves_of(reading, *swept.back(), outer);
}

bool is_reading(const RunData& data, const Variable& variable) {
    const Variable* asked = data.find(variable.column.name, store::Role::asked);
    const bool is_setting = asked != nullptr && (is_on_grid(data) || !asked->varies());
    return variable.column.role == store::Role::result && !variable.is_text() && !is_setting &&
           statistics_of(variable.values).count > 0;
}

/// Plots the variables that `is_wanted` picks.
Html plots_where(store::Reader& reader, const RunData& data, const std::function<bool(const std::string&)>& is_wanted) {
    std::vector<const Variable*> own;
    std::vector<const Variable*> others;
    Html own_arrays;
    Html other_arrays;
    for (const Variable& variable : data.variables) {
        if (!is_wanted(variable.column.name)) continue;
        if (variable.column.axis)
            (variable.column.derived ? own_arrays : other_arrays) += array_plots(reader, data, variable);
        if (data.points.size() < 2 || !is_reading(data, variable)) continue;
        (store::is_computed_result(data.columns, variable.column) ? own : others).push_back(&variable);
    }
    std::size_t left_out = 0;
    const auto plots_of = [&](const std::vector<const Variable*>& readings, std::size_t most) {
        Html plots;
        for (const Variable* reading : std::span(readings).first(std::min(most, readings.size())))
            plots += plot_of(data, *reading);
        left_out += readings.size() - std::min(most, readings.size());
        return plots;
    };
    Html plots = own_arrays + plots_of(own, most_plots_of_results);
    plots += other_arrays + plots_of(others, most_plots);
    if (plots.empty()) return {};
    std::string note = is_on_grid(data) && data.run.axes.size() > 1
                           ? "Points that share a place in a plot are averaged. A bar is their standard deviation."
                           : "";
    if (left_out > 0) note += fmt::format(" {} more readings are not plotted.", left_out);
    return tag("div class=plots", plots) + tag("p class=note", note);
}

}  // namespace

Html reading_plots(store::Reader& reader, const RunData& data) {
    return plots_where(reader, data, [](const std::string&) { return true; });
}

Html own_result_plots(store::Reader& reader, const RunData& data) {
    const std::set<std::string> names = exchange::own_result_names(reader, data.run);
    return plots_where(reader, data,
                       [&](const std::string& name) { return names.contains(name.substr(0, name.find('.'))); });
}

}  // namespace lightbench::daemon::report
