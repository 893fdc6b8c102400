#include "clients/cli/program/demo.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "clients/cli/actions.hpp"
#include "clients/cli/examples.hpp"
#include "clients/cli/points.hpp"
#include "common/text.hpp"
#include "lightbench/v1/bench.grpc.pb.h"
#include "lightbench/v1/store.grpc.pb.h"

namespace lightbench::cli {
namespace {

namespace fs = std::filesystem;

Options with_bench(Options options, const fs::path& bench) {
    if (options.bench.empty()) options.bench = bench;
    return options;
}

}  // namespace

Demo::Demo(Options options, const std::string& example, const std::string& bench)
    : folder_(example_folder(example)), options_(with_bench(std::move(options), folder_ / bench)), session_(options_) {
    if (!session_.call(&v1::Bench::Stub::Status).is_virtual()) {
        throw Error(Cause::bad_input, "the demo runs only on a virtual bench",
                    "On a real one, use 'lightbench calibrate' and 'lightbench run'");
    }
    session_.call(&v1::Bench::Stub::Home);
}

void Demo::calibrate(const std::string& name) const {
    cli::calibrate(session_, name, {}, Operator::virtual_one);
    std::fflush(stdout);
}

std::map<std::string, double> Demo::calibration(const std::string& kind) const {
    v1::Calibration newest;
    session_.stream(&v1::Store::Stub::ListCalibrations, run_request(0), [&](const v1::Calibration& record) {
        if (record.kind() == kind && record.id() > newest.id()) newest = record;
    });
    return {newest.values().begin(), newest.values().end()};
}

std::int64_t Demo::run(const fs::path& plan) {
    return runs_.emplace_back(run_plan(session_, folder_ / plan, false, Operator::virtual_one));
}

fs::path Demo::write_report() const {
    fs::path report = fs::absolute(options_.data / "report.html");
    cli::write_report(session_, runs_, report);
    return report;
}

Results::Results(const Session& session, std::int64_t run) {
    session.stream(&v1::Store::Stub::ReadPoints, all_points_of(run), [&](const v1::Points& points) {
        for (const std::string& text : column_named(points, "fault", "about").texts()) {
            if (!text.empty())
                throw Error(Cause::calibration, fmt::format("a point of run {} has no scores: {}", run, text));
        }
        for (const int row : ordinary_rows(points)) {
            directions_.push_back(text_at(column_named(points, "direction", "result"), row));
            for (const v1::Column& column : points.columns()) {
                if (column.role() == "result") columns_[column.name()].push_back(number_at(column, row));
            }
        }
    });
}

std::vector<double> Results::of_all_lines(const std::string& score, const std::string& direction) const {
    std::vector<double> found;
    for (const auto& [name, values] : columns_) {
        if (name.substr(0, name.find('@')) != score) continue;
        for (std::size_t point = 0; point < values.size(); ++point) {
            if (directions_[point] == direction && !std::isnan(values[point])) found.push_back(values[point]);
        }
    }
    return found;
}

const std::vector<double>& Results::of(const std::string& name) const {
    const auto found = columns_.find(name);
    if (found == columns_.end()) throw Error(Cause::internal, "the demo gave no " + name);
    return found->second;
}

double mean_of(const std::vector<double>& values) {
    return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

Proportion Results::accuracy(const std::string& answer) const {
    const std::vector<double>& labels = of("label");
    Proportion right{.trials = std::ssize(labels)};
    for (std::size_t point = 0; point < labels.size(); ++point)
        right.successes += of(answer).at(point) == labels[point] ? 1 : 0;
    return right;
}

void add_demo(const Command& root, Options& options) {
    struct Arguments {
        std::string name = "imager";
        fs::path digits;
    };
    const auto given = std::make_shared<Arguments>();
    root.add("demo", "Run an experiment on its virtual bench")
        .optional("experiment", given->name, "imager, which is the default, classifier or metasystem")
        .optional("--mnist", given->digits, "For the classifier: a folder that holds the MNIST test set")
        .does([&options, given] {
            const std::map<std::string, std::function<void()>> demos{
                {"classifier", [&] { run_classifier_demo(options, given->digits); }},
                {"imager", [&] { run_imager_demo(options); }},
                {"metasystem", [&] { run_metasystem_demo(options); }},
            };
            if (const auto demo = demos.find(lowered(given->name)); demo != demos.end()) return demo->second();
            std::vector<std::string> names;
            names.reserve(demos.size());
            for (const auto& [name, run] : demos) names.push_back(name);
            throw Error(Cause::not_found, "there is no demo '" + given->name + "'", suggest(given->name, names));
        });
}

}  // namespace lightbench::cli
