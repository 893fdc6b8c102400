// What a report says of a run that classified.
#include "daemon/experiments/classifier/class_report.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/csv_text.hpp"
#include "common/proportion.hpp"
#include "common/svg_plot.hpp"
#include "daemon/report/downloads.hpp"
#include "daemon/report/gallery.hpp"

namespace lightbench::daemon::report {
namespace {

constexpr std::size_t most_groups = 12;
constexpr std::size_t most_energy_plots = 12;

/// Points that are scored together.
struct Group {
    std::string name;
    std::vector<std::size_t> rows;
    std::vector<std::string> classes;
};

bool is_pictures(const Variable& variable) { return variable.column.name.ends_with(".pattern"); }

/// One for each setting of whatever was swept besides the pictures; where those are many, one for each task.
std::vector<Group> groups_of(const RunData& data) {
    std::vector<const Variable*> apart;
    std::ranges::copy_if(data.swept, std::back_inserter(apart),
                         [](const Variable* each) { return !is_pictures(*each); });
    const Variable* task = data.find("task", store::Role::asked);
    if (task != nullptr && task->varies() && std::ranges::count(apart, task) == 0) apart.push_back(task);
    const auto split = [&] {
        std::vector<Group> groups;
        std::map<std::string, std::size_t> by_name;
        for (std::size_t row = 0; row < data.points.size(); ++row) {
            std::string name;
            for (const Variable* each : apart)
                name += (name.empty() ? "" : ", ") + each->column.name + " " + each->text(each->values[row]);
            const auto [entry, is_new] = by_name.try_emplace(name, groups.size());
            if (is_new) groups.push_back({name});
            Group& group = groups[entry->second];
            group.rows.push_back(row);
            if (group.classes.empty()) group.classes = classes_at(data, row);
        }
        return groups;
    };
    if (std::vector<Group> groups = split(); groups.size() <= most_groups) return groups;
    std::erase_if(apart, [&](const Variable* each) { return each != task; });
    return split();
}

/// A labelled point with no answer counts as wrong.
Proportion accuracy_of(const RunData& data, const std::vector<std::size_t>& rows, const char* answer) {
    const Variable* labels = data.find("label");
    const Variable* answers = data.find(answer);
    Proportion accuracy;
    for (const std::size_t row : rows) {
        if (labels == nullptr || std::isnan(labels->values[row])) continue;
        ++accuracy.trials;
        if (answers != nullptr && answers->values[row] == labels->values[row]) ++accuracy.successes;
    }
    return accuracy;
}

double mean_of(const RunData& data, const std::vector<std::size_t>& rows, const std::string& name) {
    Statistics values;
    if (const Variable* variable = data.find(name)) {
        for (const std::size_t row : rows) values.add(variable->values[row]);
    }
    return values.count > 0 ? values.mean() : NAN;
}

Html shown(const Proportion& accuracy) {
    if (accuracy.trials == 0) return "\u2013";
    const auto [low, high] = accuracy.interval();
    return fmt::format("{:.1f} %", 100 * accuracy.share()) +
           tag("small", fmt::format("{:.1f} to {:.1f}", 100 * low, 100 * high));
}

Html shown(double value) { return std::isfinite(value) ? fmt::format("{:.3f}", value) : "\u2013"; }

/// The group's rows, by label.
std::vector<std::vector<std::size_t>> by_label(const RunData& data, const Group& group) {
    std::vector<std::vector<std::size_t>> rows(group.classes.size());
    const Variable* labels = data.find("label");
    for (const std::size_t row : group.rows) {
        const double label = labels != nullptr ? labels->values[row] : NAN;
        if (label >= 0 && label < static_cast<double>(rows.size()))
            rows[static_cast<std::size_t>(label)].push_back(row);
    }
    return rows;
}

/// `counts` has a row for each label, and a column for each answer.
Html confusion_links(const std::string& title, const Group& group, const Array2<int>& counts,
                     const std::vector<std::vector<std::size_t>>& labelled) {
    constexpr double cell = 44;
    constexpr double left = 100;
    constexpr double top = 62;
    const double side = cell * counts.rows();
    std::string body = svg_text(8, 16, title, "start") + svg_text(left + side / 2, top - 24, "Predicted") +
                       svg_text(left - 6, top - 6, "Label", "end");
    std::string numbers = "label,predicted,images\n";
    for (int label = 0; label < counts.rows(); ++label) {
        const double y = top + cell * label;
        const auto images = static_cast<double>(std::max<std::size_t>(1, labelled[label].size()));
        body += svg_text(left - 6, y + cell / 2 + 4, group.classes[label], "end") +
                svg_text(left + cell * (label + 0.5), top - 6, group.classes[label]);
        for (int answer = 0; answer < counts.columns(); ++answer) {
            const double x = left + cell * answer;
            const int count = counts(label, answer);
            body += fmt::format(R"(<rect x="{0}" y="{1}" width="{2}" height="{2}" fill="{3}" fill-opacity="{4:.3f}"/>)",
                                x, y, cell - 1, answer == label ? "#0072b2" : "#d55e00", 0.03 + 0.55 * count / images) +
                    svg_text(x + cell / 2, y + cell / 2 + 4, std::to_string(count));
            numbers +=
                fmt::format("{},{},{}\n", csv_text(group.classes[label]), csv_text(group.classes[answer]), count);
        }
    }
    return download_links(title, svg_file(std::max(440.0, left + side + 8), top + side + 8, title, body), numbers);
}

Html confusion_matrix(const RunData& data, const Group& group) {
    const Variable* predicted = data.find("predicted");
    const auto labelled = by_label(data, group);
    if (predicted == nullptr || std::ranges::all_of(labelled, &std::vector<std::size_t>::empty)) return {};
    std::vector<Html> header{"Label \\ predicted"};
    header.insert(header.end(), group.classes.begin(), group.classes.end());
    header.emplace_back("Right");
    std::vector<std::vector<Html>> rows;
    Array2<int> counts({static_cast<int>(labelled.size()), static_cast<int>(labelled.size())});
    for (std::size_t label = 0; label < labelled.size(); ++label) {
        std::vector<Html>& cells = rows.emplace_back(1, group.classes[label]);
        for (std::size_t answer = 0; answer < labelled.size(); ++answer) {
            const auto count = std::ranges::count(labelled[label], static_cast<double>(answer),
                                                  [&](std::size_t row) { return predicted->values[row]; });
            counts(static_cast<int>(label), static_cast<int>(answer)) = static_cast<int>(count);
            const double share = static_cast<double>(count) / static_cast<double>(labelled[label].size());
            cells.push_back(count == 0 ? tag("span class=none", "0")
                                       : tag(fmt::format("span style='background: rgb({} / {:.0f}%)'",
                                                         answer == label ? "0 114 178" : "213 94 0", 12 + 38 * share),
                                             std::to_string(count)));
        }
        const Proportion right = accuracy_of(data, labelled[label], "predicted");
        cells.emplace_back(right.trials > 0 ? fmt::format("{:.1f} %", 100 * right.share()) : "\u2013");
    }
    const std::string title = figure_title(data, "confusion" + (group.name.empty() ? "" : ", " + group.name));
    return table("numbers confusion", header, rows) + confusion_links(title, group, counts, labelled);
}

Html margin_plot(const RunData& data, const Group& group) {
    constexpr int bins = 20;
    const Variable* labels = data.find("label");
    Plot plot{"Margins", "First less second, as a share of all classes (%)", "Images", {}, {0}};
    double widest = 0.1;
    for (const std::size_t row : group.rows)
        widest = std::max({widest, data.value("margin", row), data.value("twin_margin", row)});
    const double width = std::ceil(widest * 10) / 10 / bins;
    const auto add = [&](const std::string& name, const std::string& prefix, std::optional<bool> right, int style) {
        const Variable* margins = data.find(prefix + "margin");
        const Variable* answers = data.find(prefix + "predicted");
        if (margins == nullptr || answers == nullptr) return;
        Series series{name, {}, Series::Marks::line_and_points, style, !prefix.empty()};
        for (int bin = 0; bin < bins; ++bin) series.points.push_back({(bin + 0.5) * 100 * width, 0});
        for (const std::size_t row : group.rows) {
            const double margin = margins->values[row];
            if (right && std::isnan(labels->values[row])) continue;
            if (!(margin >= 0) || (right && *right != (answers->values[row] == labels->values[row]))) continue;
            ++series.points[std::min(bins - 1, static_cast<int>(margin / width))].y;
        }
        plot.series.push_back(std::move(series));
    };
    add(labels != nullptr ? "right" : "capture", "", labels != nullptr ? std::optional(true) : std::nullopt, 0);
    if (labels != nullptr) add("wrong", "", false, 1);
    add("twin, all", "twin_", std::nullopt, 0);
    return plot.series.empty() ? Html() : plot_figure(plot);
}

Html energy_plot(const RunData& data, const Group& group, const std::vector<std::size_t>& rows, std::string title) {
    Plot plot{std::move(title), "Class", "Mean share of the energy (%)", {}, {0, 50}, group.classes};
    for (const bool twin : {false, true}) {
        Series series{twin ? "twin" : "capture", {}, Series::Marks::line_and_points, 0, twin};
        for (std::size_t index = 0; index < group.classes.size(); ++index) {
            const double mean = mean_of(data, rows, (twin ? "twin_energy@" : "energy@") + group.classes[index]);
            if (std::isfinite(mean)) series.points.push_back({static_cast<double>(index), 100 * mean});
        }
        if (!series.points.empty()) plot.series.push_back(std::move(series));
    }
    return plot.series.empty() ? Html() : plot_figure(plot);
}

Html energy_plots(const RunData& data, const Group& group) {
    Html plots;
    const auto labelled = by_label(data, group);
    for (std::size_t label = 0; label < std::min(labelled.size(), most_energy_plots); ++label) {
        plots += energy_plot(data, group, labelled[label],
                             fmt::format("Label {}: {} images", group.classes[label], labelled[label].size()));
    }
    return plots.empty() ? energy_plot(data, group, group.rows, "All images") : plots;
}

Html disagreement_notice(const RunData& data, const Group& group) {
    const double agreement = mean_of(data, group.rows, "energy_agreement");
    const double likeness = mean_of(data, group.rows, "pcc_capture_twin");
    // Where every class gets some light, even a wrong device leaves most of the energy in place.
    if (!(agreement < 0.9) && !(likeness < 0.8)) return {};
    return tag(
        "p class='notice bad'",
        fmt::format("The bench disagrees with its twin: {:.0f} % of the energy lies where it was predicted{}. "
                    "Check which device is in, the polarization and the calibration.",
                    100 * agreement, std::isnan(likeness) ? "" : fmt::format(", and the PCC is {:.2f}", likeness)));
}

/// The first image of each label, and the first few that were classified wrongly.
std::vector<std::size_t> examples_of(const RunData& data, const Group& group) {
    constexpr std::size_t most = 12;
    std::vector<std::size_t> rows;
    for (const auto& labelled : by_label(data, group)) {
        if (!labelled.empty() && rows.size() < most / 2) rows.push_back(labelled.front());
    }
    for (const std::size_t row : group.rows) {
        const double label = data.value("label", row);
        const bool is_mistake = !std::isnan(label) && label != data.value("predicted", row);
        if ((is_mistake || data.find("label") == nullptr) && rows.size() < most && std::ranges::count(rows, row) == 0)
            rows.push_back(row);
    }
    return rows;
}

Html accuracy_summary(const std::vector<std::vector<Html>>& rows) {
    if (rows.empty()) return {};
    return tag(
        "section",
        tag("h2", "Accuracy") +
            table("numbers summary",
                  {"Run", "Settings", "Images", "Accuracy", "Accuracy of the twin", "Mean margin",
                   "Energy agreement with the twin", "PCC, capture and twin"},
                  rows) +
            tag("p class=note",
                "Below each accuracy is its 95 % interval, by Wilson's method. An image with no answer counts as "
                "wrong. The margin is the first class's share of the energy less the second's. The energy "
                "agreement is the share that lies in the same class in capture and twin."));
}

std::vector<std::vector<Html>> accuracy_rows(const RunData& data) {
    std::vector<std::vector<Html>> rows;
    for (const Group& group : groups_of(data)) {
        const bool has_twin = data.find("twin_predicted") != nullptr;
        rows.push_back(
            {group.name, std::to_string(group.rows.size()), shown(accuracy_of(data, group.rows, "predicted")),
             shown(has_twin ? accuracy_of(data, group.rows, "twin_predicted") : Proportion()),
             shown(mean_of(data, group.rows, "margin")), shown(mean_of(data, group.rows, "energy_agreement")),
             shown(mean_of(data, group.rows, "pcc_capture_twin"))});
    }
    return rows;
}

Html classification_section(store::Reader& reader, const RunData& data) {
    Html html;
    for (const Group& group : groups_of(data)) {
        if (!group.name.empty()) html += tag("h3", group.name);
        if (const Proportion right = accuracy_of(data, group.rows, "predicted"); right.trials > 0)
            html += tag("p", "Accuracy: " + tag("b", to_string(right)));
        html += disagreement_notice(data, group);
        html += confusion_matrix(data, group);
        html += tag("div class=plots", margin_plot(data, group) + energy_plots(data, group));
        html += sample_gallery(reader, data, examples_of(data, group), group.classes);
    }
    return html;
}

}  // namespace

std::vector<std::string> classes_at(const RunData& data, std::size_t row) {
    const Variable* listed = data.find("classes", store::Role::about);
    std::vector<std::string> names;
    if (listed == nullptr || std::isnan(listed->values[row])) return names;
    const std::string text = listed->text(listed->values[row]);
    for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
        end = std::min(text.find(',', start), text.size());
        names.push_back(text.substr(start, end - start));
    }
    return names;
}

bool has_classified(const RunData& data) { return data.find("sample", store::Role::about) != nullptr; }

void report_classified(const RunData& data, Findings& findings) {
    if (!has_classified(data)) return;
    findings.is_scored = [&data](std::size_t row) { return !std::isnan(data.value("signal", row)); };
    findings.unscored = "count as wrong";
    findings.body += classification_section(findings.reader, data);
    findings.summary_rows = accuracy_rows(data);
    findings.summarize = accuracy_summary;
}

}  // namespace lightbench::daemon::report
