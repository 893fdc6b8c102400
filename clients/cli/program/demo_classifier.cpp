#include <fmt/format.h>

#include "clients/cli/output.hpp"
#include "clients/cli/program/demo.hpp"
#include "common/files.hpp"

namespace lightbench::cli {
namespace {

namespace fs = std::filesystem;

/// A plan of the example, and the data set that it names.
struct Task {
    std::string name;
    std::string data_set;
    std::string named_folder;  ///< As the plan has it.
    fs::path folder;           ///< Where it is here.
    std::string paper;
    std::string remedy;
};

bool holds_test_set(const fs::path& folder) {
    return fs::exists(folder / "t10k-images-idx3-ubyte.gz") && fs::exists(folder / "t10k-labels-idx1-ubyte.gz");
}

/// A copy of the task's plan in the data folder, which reads the data set from where it is here.
fs::path plan_for(const Task& task, const Demo& demo, const fs::path& data) {
    std::string text(File::read(demo.folder() / (task.name + ".yaml")).bytes());
    const fs::path link = fs::absolute(data) / (task.name + "-set");
    fs::remove(link);
    fs::create_directory_symlink(fs::absolute(task.folder), link);
    for (auto at = text.find(task.named_folder); at != std::string::npos; at = text.find(task.named_folder, at))
        text.replace(at, task.named_folder.size(), link.filename().string() + "/");
    fs::path plan = fs::absolute(data) / (task.name + ".yaml");
    write_file(plan, text);
    return plan;
}

}  // namespace

void run_classifier_demo(const Options& options, const fs::path& digits) {
    if (!digits.empty() && !holds_test_set(digits)) {
        throw Error(Cause::not_found, digits.string() + " does not hold the MNIST test set",
                    "It needs t10k-images-idx3-ubyte.gz and t10k-labels-idx1-ubyte.gz");
    }
    Demo demo(options, "classifier");
    const std::string fashion = "/usr/share/datasets/fashion-mnist/";
    const std::array tasks{Task{"digits", "MNIST", "mnist/", digits.empty() ? demo.folder() / "mnist" : digits,
                                "91.8 % / about 90 %", "name its folder with --mnist"},
                           Task{"garments", "Fashion-MNIST", fashion, fashion, "90.2 % / about 90 %",
                                "install Debian's dataset-fashion-mnist"}};
    demo.calibrate("all");

    std::vector<std::vector<std::string>> rows{{},
                                               {"SIMULATED, on the virtual bench", "Accuracy", "Twin's", "Margin",
                                                "PCC with twin", "Paper: simulated / measured"}};
    std::string notes;
    for (const Task& task : tasks) {
        const bool has_data = holds_test_set(task.folder);
        const fs::path plan = has_data ? plan_for(task, demo, options.data) : fs::path("drawn-" + task.name + ".yaml");
        const Results results(demo.session(), demo.run(plan));
        rows.push_back({task.name + ", " + (has_data ? task.data_set : "our own drawings"),
                        to_string(results.accuracy()),
                        fmt::format("{:.1f} %", 100 * results.accuracy("twin_predicted").share()),
                        fmt::format("{:.2f}", results.mean("margin")),
                        fmt::format("{:.3f}", results.mean("pcc_capture_twin")), has_data ? task.paper : ""});
        if (has_data) continue;
        notes +=
            fmt::format("{} was not found, so the {} are our own drawings, and do not compare with the paper: {}.\n",
                        task.data_set, task.name, task.remedy);
    }
    const fs::path report = demo.write_report();
    print_table(rows);
    fmt::print("\n{}These figures are simulated: no instrument was measured.\nReport: {}\n", notes, report.string());
}

}  // namespace lightbench::cli
