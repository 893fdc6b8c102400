#include <fmt/format.h>

#include <cmath>

#include "common/svg_plot.hpp"
#include "daemon/experiments/imager/imager.hpp"
#include "daemon/report/downloads.hpp"

namespace lightbench::daemon::report {
namespace {

struct Score {
    const char* name;
    const char* heading;
    bool is_percentage = false;
};

constexpr std::array summarised{Score{"pcc_capture_twin", "PCC, capture and twin"},
                                Score{"pcc_capture_object", "PCC, capture and object"},
                                Score{"pcc_twin_object", "PCC, twin and object"},
                                Score{"pcc_capture_others", "PCC, capture and other objects"},
                                Score{"efficiency_capture", "Efficiency, capture", true},
                                Score{"efficiency_twin", "Efficiency, twin", true}};

/// Calls `visit(row, line, value)` for each line of each point in one direction.
template <class Visit>
void each_score(const RunData& data, const std::string& name, std::string_view direction, Visit visit) {
    for (const std::string& line : scored_lines(data)) {
        const Variable* score = data.find(name + line);
        for (std::size_t row = 0; score != nullptr && row < data.points.size(); ++row) {
            if (std::isfinite(score->values[row]) && direction_of(data, row) == direction)
                visit(row, line, score->values[row]);
        }
    }
}

/// A plot of the mean of two scores at each x: one of the capture and, dotted, one of the twin.
template <class Abscissa>
Html curves(const RunData& data, Plot plot, const Score& of_capture, const char* of_twin, Abscissa x_of) {
    for (const std::string_view direction : directions_in(data)) {
        for (const char* name : {of_capture.name, of_twin}) {
            if (name == nullptr) continue;
            std::map<double, Statistics> by_x;
            each_score(data, name, direction, [&](std::size_t row, const std::string& line, double value) {
                if (const double x = x_of(row, line); std::isfinite(x)) by_x[x].add(value);
            });
            const std::string source = of_twin == nullptr ? "" : name == of_twin ? "twin" : "capture";
            Series series{fmt::format("{}{}{}", direction, direction.empty() || source.empty() ? "" : ", ", source),
                          {},
                          plot.x_names.empty() ? Series::Marks::line_and_points : Series::Marks::points,
                          direction == "backward" ? 1 : 0,
                          name == of_twin};
            const double scale = of_capture.is_percentage ? 100 : 1;
            for (const auto& [x, values] : by_x)
                series.points.push_back({x, values.mean() * scale, values.deviation() * scale});
            if (!by_x.empty()) plot.series.push_back(std::move(series));
        }
    }
    return plot.series.empty() ? Html() : plot_figure(plot);
}

template <class Abscissa>
Html curves_against(const RunData& data, const std::string& label, const std::vector<std::string>& names,
                    Abscissa x_of) {
    return curves(data, {"Likeness to the object", label, "PCC", {}, {0, 1}, names}, summarised[1], "pcc_twin_object",
                  x_of) +
           curves(data, {"Efficiency", label, "Share of the light (%)", {}, {0}, names}, summarised[4],
                  "efficiency_twin", x_of) +
           curves(data, {"Agreement with the twin", label, "PCC", {}, {0.9, 1}, names}, summarised[0], nullptr, x_of);
}

std::vector<Html> score_headings() {
    std::vector<Html> headings{"Direction", "Images"};
    for (const Score& score : summarised) headings.emplace_back(score.heading);
    return headings;
}

std::vector<std::vector<Html>> score_rows(const RunData& data) {
    std::vector<std::vector<Html>> rows;
    for (const std::string_view direction : directions_in(data)) {
        std::vector<Html> row{direction};
        for (const Score& score : summarised) {
            Statistics values;
            each_score(data, score.name, direction,
                       [&](std::size_t, const std::string&, double value) { values.add(value); });
            if (row.size() == 1 && values.count == 0) break;
            if (row.size() == 1) row.emplace_back(std::to_string(values.count));
            const auto shown = [&](double value) {
                return score.is_percentage ? fmt::format("{:.1f}", 100 * value) : fmt::format("{:.3f}", value);
            };
            row.emplace_back(values.count == 0 ? "\u2013" : shown(values.mean()) + (score.is_percentage ? " %" : ""));
            if (values.count > 1) row.back() += tag("small", shown(values.least) + " to " + shown(values.most));
        }
        if (row.size() > 1) rows.push_back(std::move(row));
    }
    return rows;
}

Html score_curves(const RunData& data) {
    constexpr std::size_t most_sweeps = 4;
    Html plots;
    std::size_t sweeps = 0;
    for (const Variable* swept : data.swept) {
        if (swept->column.name == "direction" || ++sweeps > most_sweeps) continue;
        const DisplayUnit unit(*swept);
        plots += curves_against(data, unit.label, swept->labels,
                                [&](std::size_t row, const std::string&) { return swept->values[row] / unit.size; });
    }
    if (scored_lines(data).size() > 1) {
        ++sweeps;
        plots += curves_against(data, "Line (nm)", {}, [](std::size_t, const std::string& line) {
            return line.size() > 3 ? parse_number(line.substr(1, line.size() - 3)).value_or(NAN) : NAN;
        });
    }
    if (sweeps == 0 && data.points.size() > directions_in(data).size()) {
        plots += curves_against(data, "Point", {}, [&](std::size_t row, const std::string&) {
            return static_cast<double>(data.points[row]);
        });
    }
    if (plots.empty()) return {};
    return tag("div class=plots", plots) + (sweeps > 1 ? tag("p class=note",
                                                             "Each point is the mean over everything else that was "
                                                             "swept, and its bar is their standard deviation.")
                                                       : Html());
}

Html overhang_of(const RunData& data) {
    const Variable* share = data.find("field_in_frame");
    if (share == nullptr || statistics_of(share->values).count == 0) return {};
    return tag("p class=note", fmt::format("The field reaches beyond the frame. The scores are of the {:.1f} % of it "
                                           "that the frame holds.",
                                           100 * statistics_of(share->values).least));
}

Html summary_of(const Rows& scores) {
    std::vector<Html> headings = score_headings();
    headings.insert(headings.begin(), "Run");
    return tag("section",
               tag("h2", "Summary") + table("numbers summary", headings, scores) +
                   tag("p class=note",
                       "Means, with the range below. PCC is Pearson's correlation on the object's grid; the PCC with "
                       "other objects is what a wrong image scores. Efficiency is the light in the field, over "
                       "that of the same object with the device out."));
}

}  // namespace

std::vector<std::string> scored_lines(const RunData& data) {
    constexpr std::string_view score = "pcc_capture_twin";
    std::vector<std::string> lines;
    for (const Variable& variable : data.variables) {
        const std::string& name = variable.column.name;
        if (name.substr(0, name.find('@')) == score) lines.push_back(name.substr(score.size()));
    }
    return lines;
}

std::string_view direction_of(const RunData& data, std::size_t row) {
    const Variable* variable = data.find("direction");
    if (variable == nullptr || !variable->is_text() || std::isnan(variable->values[row])) return {};
    return variable->labels[static_cast<std::size_t>(variable->values[row])] == "backward" ? "backward" : "forward";
}

std::vector<std::string_view> directions_in(const RunData& data) {
    std::vector<std::string_view> found;
    for (const std::string_view name : {"", "forward", "backward"}) {
        std::size_t row = 0;
        while (row < data.points.size() && direction_of(data, row) != name) ++row;
        if (row < data.points.size()) found.push_back(name);
    }
    return found;
}

void report_compared(const RunData& data, Findings& findings) {
    if (data.run.kind == "fit") findings.body = fitted_captures(data);
    if (data.find("scene", store::Role::about) == nullptr) return;
    findings.is_scored = [&data, lines = scored_lines(data)](std::size_t row) {
        return std::ranges::any_of(
            lines, [&](const std::string& line) { return !std::isnan(data.value("signal" + line, row)); });
    };
    findings.unscored = "are left out of the figures";
    if (scored_lines(data).empty() || data.find("sample", store::Role::about) != nullptr) return;
    findings.body += overhang_of(data) + comparison_gallery(findings.reader, data) +
                     colour_grid(findings.reader, data) + score_curves(data);
    findings.summary_rows = score_rows(data);
    findings.summarize = summary_of;
}

}  // namespace lightbench::daemon::report
