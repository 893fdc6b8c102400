#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "calibration/budget.hpp"
#include "clients/cli/output.hpp"
#include "clients/cli/program/demo.hpp"

namespace lightbench::cli {
namespace {

namespace fs = std::filesystem;
using Numbers = std::vector<double>;

Numbers scores_in(std::span<const Results> runs, const std::string& direction, const std::string& name) {
    Numbers scores;
    for (const Results& run : runs) std::ranges::copy(run.of_all_lines(name, direction), std::back_inserter(scores));
    if (scores.empty()) throw Error(Cause::internal, fmt::format("the demo gave no {} {}", direction, name));
    return scores;
}

double largest_magnitude(const Numbers& numbers) {
    return std::max(std::ranges::max(numbers), -std::ranges::min(numbers));
}

std::string percent(double share) { return fmt::format("{:.2f} %", 100 * share); }

/// From the record `alignment`, which holds the fit from before its moves.
void print_budget(const std::map<std::string, double>& values) {
    if (!values.contains("pcc_aligned")) return;
    std::vector<std::vector<std::string>> rows{{}, {"SIMULATED error budget", "forward PCC"}};
    const auto add_level = [&](const char* label, const char* name) {
        rows.push_back({label, fmt::format("{:.3f}", values.at(name))});
    };
    add_level("As designed", "pcc_design");
    for (const auto& [key, cost] : calibration::costs_in(values)) {
        if (std::abs(cost.pcc) >= 5e-4)
            rows.push_back({"  " + calibration::label_of_group(key), fmt::format("{:+.3f}", -cost.pcc)});
    }
    add_level("As captured", "pcc_capture");
    add_level("After alignment", "pcc_aligned");
    print_table(rows);
    fmt::print("\nBefore alignment, {}.\n", fmt::join(calibration::budget_verdicts(values), "; "));
}

void print_figures(std::span<const Results> all, const Results& polarization) {
    std::vector<std::vector<std::string>> rows{{}, {"SIMULATED, on the virtual bench", "forward", "backward"}};
    const auto add_row = [&](const std::string& label, const std::function<std::string(const std::string&)>& figure) {
        rows.push_back({label, figure("forward"), figure("backward")});
    };
    for (const auto& pcc : {std::pair("capture against twin", "pcc_capture_twin"),
                            {"capture against object", "pcc_capture_object"},
                            {"twin against object", "pcc_twin_object"}}) {
        add_row(fmt::format("PCC, {}", pcc.first),
                [&](const auto& way) { return fmt::format("{:.3f}", mean_of(scores_in(all, way, pcc.second))); });
    }
    add_row("Efficiency of the capture",
            [&](const auto& way) { return percent(mean_of(scores_in(all, way, "efficiency_capture"))); });
    add_row("Efficiency of the twin",
            [&](const auto& way) { return percent(mean_of(scores_in(all, way, "efficiency_twin"))); });
    add_row("Its spread over polarization", [&](const auto& way) {
        const Numbers efficiencies = scores_in({&polarization, 1}, way, "efficiency_capture");
        return percent((std::ranges::max(efficiencies) - std::ranges::min(efficiencies)) / mean_of(efficiencies));
    });
    add_row("Colour leak, worst signed mean",
            [&](const auto& way) { return percent(largest_magnitude(scores_in(all, way, "leak_mean"))); });
    add_row("Colour leak, worst mean magnitude",
            [&](const auto& way) { return percent(largest_magnitude(scores_in(all, way, "leak_magnitude"))); });
    print_table(rows);
    fmt::print(
        "\nForward efficiency is {:.1f} times the backward. These figures are simulated: no instrument was measured.\n",
        mean_of(scores_in(all, "forward", "efficiency_capture")) /
            mean_of(scores_in(all, "backward", "efficiency_capture")));
}

}  // namespace

void run_imager_demo(const Options& options) {
    Demo demo(options, "imager");
    demo.calibrate("all");
    std::vector<Results> all;
    for (const char* plan : {"objects.yaml", "wavelengths.yaml", "polarization.yaml"})
        all.emplace_back(demo.session(), demo.run(plan));
    const fs::path report = demo.write_report();
    print_budget(demo.calibration("alignment"));
    print_figures(all, all.back());
    fmt::print("Report: {}\n", report.string());
}

}  // namespace lightbench::cli
