// The points of a run that fitted the twin: one for each capture.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/svg_plot.hpp"
#include "daemon/experiments/imager/imager.hpp"
#include "daemon/report/downloads.hpp"
#include "sim/twin/fit/errors.hpp"

namespace lightbench::daemon::report {
namespace {

using store::Role;

std::string text_at(const RunData& data, std::string_view name, std::size_t row, Role role = Role::result) {
    const Variable* variable = data.find(name, role);
    return variable != nullptr ? variable->text(variable->values[row]) : "\u2013";
}

Html planes_plots(const RunData& data, const Variable& given) {
    const DisplayUnit unit(given);
    Plot agreement{"Agreement with the twin", unit.label, "PCC", {{"before"}, {"fitted"}, {"held out"}}, {1}};
    Plot distances{"Distance found, less that given", unit.label, "um", {{"fitted"}, {"held out"}}, {0}};
    for (std::size_t row = 0; row < data.points.size(); ++row) {
        const double x = given.values[row] / unit.size;
        if (!std::isfinite(x)) continue;
        const bool held_out = text_at(data, "held_out", row) == "yes";
        agreement.series[0].points.push_back({x, data.value("pcc_before", row)});
        agreement.series[held_out ? 2 : 1].points.push_back({x, data.value("pcc", row)});
        distances.series[held_out ? 1 : 0].points.push_back(
            {x, (data.value("distance", row) - given.values[row]) * 1e6});
    }
    Html plots;
    for (Plot* plot : {&agreement, &distances}) {
        for (int style = plot == &agreement ? 0 : 1; Series& series : plot->series) {
            series.marks = Series::Marks::points;
            series.style = style++;
        }
        std::erase_if(plot->series, [](const Series& series) { return series.points.empty(); });
        if (plot == &agreement || data.find("distance") != nullptr) plots += plot_figure(*plot);
    }
    return tag("div class=plots", plots);
}

}  // namespace

Html fitted_captures(const RunData& data) {
    if (data.points.empty()) return {};
    const Variable* given = data.find("distance", Role::asked);
    const bool is_stack = given != nullptr && !given->is_text();
    std::vector<Html> header{"Capture", "Used as", "PCC before", "PCC after"};
    if (is_stack) header.insert(header.end(), {"Distance given", "Distance found"});
    std::vector<std::vector<Html>> rows;
    for (std::size_t row = 0; row < data.points.size(); ++row) {
        std::vector<Html>& cells = rows.emplace_back();
        cells = {text_at(data, "capture", row), text_at(data, "held_out", row) == "yes" ? "held out" : "fitted",
                 fmt::format("{:.3f}", data.value("pcc_before", row)), fmt::format("{:.3f}", data.value("pcc", row))};
        if (!is_stack) continue;
        const double found = data.value("distance", row);
        const double margin = data.value("distance_margin", row);
        cells.emplace_back(given->text(given->values[row]));
        cells.emplace_back(std::isfinite(margin)  ? twin::error_text(found, margin, Dimension::length)
                           : std::isfinite(found) ? "taken as " + text_at(data, "distance", row)
                                                  : "\u2013");
    }
    return table("numbers", header, rows) +
           tag("p class=note",
               fmt::format("The captures are those of run {}. PCC is with the twin, at sensor resolution.",
                           data.run.parent)) +
           (is_stack ? planes_plots(data, *given) : Html());
}

}  // namespace lightbench::daemon::report
