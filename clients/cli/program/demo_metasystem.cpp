#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "clients/cli/output.hpp"
#include "clients/cli/program/demo.hpp"

namespace lightbench::cli {
namespace {

using Row = std::vector<std::string>;

Row letters_row(const std::string& name, const Results& results, bool calibrated, const std::string& paper) {
    return {name,
            to_string(results.accuracy()),
            calibrated ? fmt::format("{:.1f} dB", results.mean("loss")) : "",
            fmt::format("{:.1f} dB", results.mean("twin_loss")),
            fmt::format("{:.2f}", results.mean("energy_agreement")),
            paper};
}

/// A row for each point that lies in a channel.
std::vector<Row> channel_rows(const Results& results) {
    const std::array paper{"13.1 dB", "16.8 dB", "18.9 dB"};
    std::vector<Row> rows{{}, {"Demultiplexer", "Loss", "Twin's", "Isolation", "Twin's", "Paper: measured loss"}};
    for (std::size_t point = 0; point < results.of("label").size(); ++point) {
        if (std::isnan(results.of("label")[point])) continue;
        Row& row = rows.emplace_back(1, fmt::format("{:.0f} nm", results.of("laser.wavelength")[point] * 1e9));
        for (const char* name : {"loss", "twin_loss", "isolation", "twin_isolation"})
            row.push_back(fmt::format("{:.1f} dB", results.of(name)[point]));
        row.emplace_back(paper.at(static_cast<std::size_t>(results.of("label")[point])));
    }
    return rows;
}

}  // namespace

void run_metasystem_demo(const Options& options) {
    Demo demo(options, "metasystem");
    demo.calibrate("all");
    const auto run = [&](const char* plan) { return Results(demo.session(), demo.run(plan)); };
    const std::vector<Row> letters{
        {},
        {"SIMULATED, on the virtual bench", "Accuracy", "Loss", "Twin's", "Agreement", "Paper: simulated / measured"},
        letters_row("Letters, one pixel flipped", run("letters.yaml"), true, "98 %, 9.3 dB / 92 %"),
        letters_row("  with the ports not calibrated", run("plan.yaml"), false, ""),
        letters_row("  under 30 nm wide pulses", run("pulses.yaml"), true, "- / 89 %"),
        letters_row("Letters at two wavelengths", run("two-wavelengths.yaml"), true, "- / 70 %, 14.2 dB")};
    const std::vector<Row> channels = channel_rows(run("demultiplexer.yaml"));
    const std::filesystem::path report = demo.write_report();
    print_table(letters);
    print_table(channels);
    fmt::print(
        "\nThese figures are simulated: no instrument was measured. The letters are our own drawings, and the "
        "couplers\n"
        "and the outer gaps are our own choice. Losses leave out the gratings.\nReport: {}\n",
        report.string());
}

}  // namespace lightbench::cli
