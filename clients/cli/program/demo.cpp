#include "clients/cli/program/demo.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "clients/cli/actions.hpp"
#include "clients/cli/examples.hpp"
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

std::int64_t Demo::run(const fs::path& plan) {
    return runs_.emplace_back(run_plan(session_, folder_ / plan, false, Operator::virtual_one));
}

fs::path Demo::write_report() const {
    fs::path report = fs::absolute(options_.data / "report.html");
    cli::write_report(session_, runs_, report);
    return report;
}

Results::Results(const Session& session, std::int64_t run) {
    v1::PointRange all;
    all.set_run(run);
    session.stream(&v1::Store::Stub::ReadPoints, all, [&](const v1::Points& points) {
        const v1::Column* kinds = nullptr;
        for (const v1::Column& column : points.columns()) {
            if (column.role() == "about" && column.name() == "kind") kinds = &column;
            for (const std::string& text : column.texts()) {
                if (column.name() == "fault" && !text.empty())
                    throw Error(Cause::calibration, fmt::format("a point of run {} has no scores: {}", run, text));
            }
        }
        for (const v1::Column& column : points.columns()) {
            for (int row = 0; column.role() == "result" && row < column.numbers_size(); ++row) {
                if (kinds == nullptr || row >= kinds->texts_size() || kinds->texts(row).empty())
                    columns_[column.name()].push_back(column.numbers(row));
            }
        }
    });
}

const std::vector<double>& Results::of(const std::string& name) const {
    const auto found = columns_.find(name);
    if (found == columns_.end()) throw Error(Cause::internal, "the demo gave no " + name);
    return found->second;
}

double Results::mean(const std::string& name) const {
    const std::vector<double>& values = of(name);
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
