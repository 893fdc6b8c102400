#include "daemon/experiments/chip/port_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "common/svg_plot.hpp"
#include "daemon/experiments/classifier/class_report.hpp"
#include "daemon/report/downloads.hpp"

namespace lightbench::daemon::report {
namespace {

constexpr std::string_view prefix = "transmission@";
constexpr std::size_t least_wavelengths = 3;

/// The mean power at each wavelength, in dB, over the rows that `chosen` accepts.
template <class Chosen>
std::vector<Series::Point> spectrum_of(const Variable& wavelength, const Variable& decibels, Chosen chosen) {
    std::map<double, Statistics> powers;
    for (std::size_t row = 0; row < decibels.values.size(); ++row) {
        if (chosen(row) && std::isfinite(wavelength.values[row] + decibels.values[row]))
            powers[wavelength.values[row]].add(std::pow(10, decibels.values[row] / 10));
    }
    std::vector<Series::Point> points;
    points.reserve(powers.size());
    for (const auto& [metres, power] : powers) points.push_back({metres * 1e9, 10 * std::log10(power.mean())});
    return points;
}

Html port_spectra(const RunData& data) {
    const auto swept = std::ranges::find_if(data.variables, [](const Variable& variable) {
        return variable.column.role == store::Role::asked && variable.column.name.ends_with(".wavelength") &&
               !variable.is_text() && variable.varies();
    });
    if (swept == data.variables.end()) return {};
    const Variable* task = data.find("task", store::Role::asked);
    Html plots;
    for (int choice = 0; choice < (task != nullptr ? std::ssize(task->labels) : 1); ++choice) {
        const auto chosen = [&](std::size_t row) { return task == nullptr || task->values[row] == choice; };
        Plot plot{"Spectra" + (task != nullptr ? " of " + task->labels[choice] : ""), "Wavelength (nm)",
                  "Transmission (dB)"};
        int style = 0;
        for (const Variable& port : data.variables) {
            if (!port.column.name.starts_with(prefix)) continue;
            const std::string name = port.column.name.substr(prefix.size());
            const Series found{"port " + name, spectrum_of(*swept, port, chosen), Series::Marks::line_and_points,
                               style};
            if (found.points.size() < least_wavelengths) continue;
            plot.series.push_back(found);
            if (const Variable* twin = data.find("twin_" + port.column.name))
                plot.series.push_back({"twin", spectrum_of(*swept, *twin, chosen), Series::Marks::line, style, true});
            ++style;
        }
        if (!plot.series.empty()) plots += plot_figure(plot);
    }
    if (plots.empty()) return {};
    return tag("h3", "Spectra") + tag("div class=plots", plots) +
           tag("p class=note",
               "Each port's power over all that the couplers launch, counted from the reference waveguide, "
               "and averaged over the patterns. The twin is dotted.");
}

Html port_losses(const RunData& data) {
    if (data.find("loss") == nullptr) return {};
    constexpr std::array scores{"loss", "twin_loss", "isolation", "twin_isolation"};
    const Variable* task = data.find("task", store::Role::asked);
    std::map<std::pair<double, double>, std::pair<std::string, std::array<Statistics, scores.size()>>> ports;
    for (std::size_t row = 0; row < data.points.size(); ++row) {
        const double label = data.value("label", row);
        if (std::isnan(data.value("loss", row))) continue;
        auto& [name, statistics] = ports[{task != nullptr ? task->values[row] : 0, label}];
        if (name.empty()) {
            name = classes_at(data, row).at(static_cast<std::size_t>(label));
            if (task != nullptr && task->varies()) name += " of " + task->text(task->values[row]);
        }
        for (std::size_t score = 0; score < scores.size(); ++score)
            statistics.at(score).add(data.value(scores.at(score), row));
    }
    std::vector<std::vector<Html>> rows;
    for (const auto& [key, port] : ports) {
        std::vector<Html>& cells =
            rows.emplace_back(std::vector<Html>{port.first, std::to_string(port.second[0].count)});
        for (const Statistics& score : port.second)
            cells.emplace_back(score.count > 0 ? fmt::format("{:.1f}", score.mean()) : "\u2013");
    }
    return table("numbers", {"Port", "Points", "Loss (dB)", "Twin's", "Isolation (dB)", "Twin's"}, rows) +
           tag("p class=note", "Means over the points that were meant for each port. Losses leave out the gratings.");
}

}  // namespace

void report_ports(const RunData& data, Findings& findings) {
    if (has_classified(data)) findings.body += port_spectra(data) + port_losses(data);
}

}  // namespace lightbench::daemon::report
