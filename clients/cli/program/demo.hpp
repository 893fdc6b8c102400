// What the demos share. Each experiment has a file of its own, and a line in demo.cpp.
#pragma once

#include "clients/cli/session.hpp"
#include "common/proportion.hpp"

namespace lightbench::cli {

/// One of the examples, on its virtual bench, homed. Every operator step is confirmed at once.
class Demo {
public:
    /// `example` is the folder's name. Its `bench` serves unless the options name another.
    Demo(Options options, const std::string& example, const std::string& bench = "bench.yaml");

    const Session& session() const { return session_; }
    const std::filesystem::path& folder() const { return folder_; }

    void calibrate(const std::string& name) const;
    /// The values of the newest calibration of this kind.
    std::map<std::string, double> calibration(const std::string& kind) const;
    /// A relative path is in the example's folder.
    std::int64_t run(const std::filesystem::path& plan);
    /// Of all the runs so far. Returns its path.
    std::filesystem::path write_report() const;

private:
    std::filesystem::path folder_;
    Options options_;
    Session session_;
    std::vector<std::int64_t> runs_;
};

double mean_of(const std::vector<double>& values);

/// The numbers among a run's results, by name, with a value or NaN for each ordinary point. Refuses a run with a fault.
class Results {
public:
    Results(const Session& session, std::int64_t run);

    const std::vector<double>& of(const std::string& name) const;
    /// Where a point has the score, at any line.
    std::vector<double> of_all_lines(const std::string& score, const std::string& direction) const;
    double mean(const std::string& name) const { return mean_of(of(name)); }
    /// How often `answer` is the label.
    Proportion accuracy(const std::string& answer = "predicted") const;

private:
    std::map<std::string, std::vector<double>> columns_;
    std::vector<std::string> directions_;
};

void run_metasystem_demo(const Options& options);
void run_imager_demo(const Options& options);
/// `digits` is the folder that holds the MNIST test set, or empty.
void run_classifier_demo(const Options& options, const std::filesystem::path& digits);

}  // namespace lightbench::cli
