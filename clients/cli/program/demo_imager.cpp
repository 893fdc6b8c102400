#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "clients/cli/output.hpp"
#include "clients/cli/program/demo.hpp"
#include "lightbench/v1/store.grpc.pb.h"

namespace lightbench::cli {
namespace {

namespace fs = std::filesystem;
using Numbers = std::vector<double>;

/// A run's scores in each direction, by name without the line's suffix.
class Scores {
public:
    void read(const Session& session, std::int64_t run) {
        v1::PointRange all;
        all.set_run(run);
        session.stream(&v1::Store::Stub::ReadPoints, all, [&](const v1::Points& points) { add(run, points); });
    }

    const Numbers& of(const std::string& direction, const std::string& name) const {
        const auto found = scores_.find({direction, name});
        if (found == scores_.end())
            throw Error(Cause::internal, fmt::format("the demo gave no {} {}", direction, name));
        return found->second;
    }

private:
    void add(std::int64_t run, const v1::Points& points) {
        const v1::Column* directions = nullptr;
        for (const v1::Column& column : points.columns()) {
            if (column.role() == "result" && column.name() == "direction") directions = &column;
            for (const std::string& text : column.texts()) {
                if (column.name() == "fault" && !text.empty())
                    throw Error(Cause::calibration, fmt::format("a point of run {} has no scores: {}", run, text));
            }
        }
        for (const v1::Column& column : points.columns()) {
            if (directions == nullptr || column.role() != "result") continue;
            for (int row = 0; row < std::min(column.numbers_size(), directions->texts_size()); ++row) {
                if (std::isnan(column.numbers(row))) continue;
                scores_[{directions->texts(row), column.name().substr(0, column.name().find('@'))}].push_back(
                    column.numbers(row));
            }
        }
    }

    std::map<std::pair<std::string, std::string>, Numbers> scores_;
};

double mean(const Numbers& numbers) {
    return std::reduce(numbers.begin(), numbers.end()) / static_cast<double>(numbers.size());
}

double largest_magnitude(const Numbers& numbers) {
    return std::max(std::ranges::max(numbers), -std::ranges::min(numbers));
}

std::string percent(double share) { return fmt::format("{:.2f} %", 100 * share); }

void print_figures(const Scores& all, const Scores& polarization) {
    std::vector<std::vector<std::string>> rows{{}, {"SIMULATED, on the virtual bench", "forward", "backward"}};
    const auto add_row = [&](const std::string& label, const std::function<std::string(const std::string&)>& figure) {
        rows.push_back({label, figure("forward"), figure("backward")});
    };
    for (const auto& pcc : {std::pair("capture against twin", "pcc_capture_twin"),
                            {"capture against object", "pcc_capture_object"},
                            {"twin against object", "pcc_twin_object"}}) {
        add_row(fmt::format("PCC, {}", pcc.first),
                [&](const auto& way) { return fmt::format("{:.3f}", mean(all.of(way, pcc.second))); });
    }
    add_row("Efficiency of the capture",
            [&](const auto& way) { return percent(mean(all.of(way, "efficiency_capture"))); });
    add_row("Efficiency of the twin", [&](const auto& way) { return percent(mean(all.of(way, "efficiency_twin"))); });
    add_row("Its spread over polarization", [&](const auto& way) {
        const Numbers& efficiencies = polarization.of(way, "efficiency_capture");
        return percent((std::ranges::max(efficiencies) - std::ranges::min(efficiencies)) / mean(efficiencies));
    });
    add_row("Colour leak, worst signed mean",
            [&](const auto& way) { return percent(largest_magnitude(all.of(way, "leak_mean"))); });
    add_row("Colour leak, worst mean magnitude",
            [&](const auto& way) { return percent(largest_magnitude(all.of(way, "leak_magnitude"))); });
    print_table(rows);
    fmt::print(
        "\nForward efficiency is {:.1f} times the backward. These figures are simulated: no instrument was measured.\n",
        mean(all.of("forward", "efficiency_capture")) / mean(all.of("backward", "efficiency_capture")));
}

}  // namespace

void run_imager_demo(const Options& options) {
    Demo demo(options, "imager");
    demo.calibrate("all");
    Scores all;
    for (const char* plan : {"objects.yaml", "wavelengths.yaml"}) all.read(demo.session(), demo.run(plan));
    const std::int64_t last = demo.run("polarization.yaml");
    all.read(demo.session(), last);
    Scores polarization;
    polarization.read(demo.session(), last);
    const fs::path report = demo.write_report();
    print_figures(all, polarization);
    fmt::print("Report: {}\n", report.string());
}

}  // namespace lightbench::cli
