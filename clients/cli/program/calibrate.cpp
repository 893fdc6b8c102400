#include <fmt/format.h>

#include "calibration/model.hpp"
#include "clients/cli/actions.hpp"
#include "clients/cli/program/command.hpp"
#include "common/yaml.hpp"
#include "lightbench/v1/store.grpc.pb.h"

namespace lightbench::cli {
namespace {

struct Arguments {
    std::string name;
    std::vector<std::string> wavelengths;
    bool apply = false;
    std::filesystem::path out;
};

void write_fitted_design(const Session& session, std::int64_t run, const std::filesystem::path& out) {
    const File bench = File::read(session.call(&v1::Store::Stub::GetRun, run_request(run)).bench_path());
    session.stream(&v1::Store::Stub::ListCalibrations, run_request(0), [&](const v1::Calibration& record) {
        if (record.run() != run || record.kind() != "twin") return;
        calibration::save_fitted_design(yaml::Node::parse(bench)["optics"]["design"].file(),
                                        {record.values().begin(), record.values().end()}, out);
        fmt::print("Wrote {}.\n", out.string());
    });
}

void run(const Options& options, const Arguments& given) {
    if ((given.apply || !given.out.empty()) && given.name != "twin") {
        throw Error(Cause::bad_input, "--apply and --out belong to the calibration 'twin'", "Leave them out");
    }
    const Session session(options);
    refuse_overwriting(session, given.out);
    std::int64_t last = calibrate(session, given.name, given.wavelengths);
    if (given.apply) last = calibrate(session, "alignment", given.wavelengths);
    if (!given.out.empty()) write_fitted_design(session, last, given.out);
}

}  // namespace

void add_calibrate(const Command& root, Options& options) {
    const auto given = std::make_shared<Arguments>();
    root.add("calibrate", "Run a calibration, or with 'all' those that are missing or stale")
        .required("name", given->name, "The calibration")
        .optional("--wavelength", given->wavelengths, "Lines to calibrate for, in place of the bench file's")
        .flag("--apply", given->apply, "With 'twin': move the stages to their best places, and measure again")
        .optional("--out", given->out, "With 'twin': write the fitted design to this file")
        .does([&options, given] { run(options, *given); });
}

}  // namespace lightbench::cli
