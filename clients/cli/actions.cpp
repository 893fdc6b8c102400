#include "clients/cli/actions.hpp"

#include <fmt/format.h>

#include <set>

#include "clients/cli/follow.hpp"
#include "clients/cli/output.hpp"
#include "clients/cli/upload.hpp"
#include "common/files.hpp"
#include "common/overwrite.hpp"
#include "lightbench/v1/bench.grpc.pb.h"
#include "lightbench/v1/runs.grpc.pb.h"
#include "lightbench/v1/store.grpc.pb.h"

namespace lightbench::cli {
namespace {

/// A long summary is a list of findings, and each gets a line.
void print_findings(const v1::Calibration& record) {
    const std::string summary = printable(record.summary());
    for (std::size_t start = 0, end = 0; start < summary.size(); start = end + 2) {
        end = std::min(summary.find("; ", summary.size() > 110 ? start : std::string::npos), summary.size());
        fmt::print("  {:<24} {}\n", start == 0 ? printable(record.kind() + " " + record.key()) : "",
                   summary.substr(start, end - start));
    }
}

}  // namespace

void print_warnings(const v1::Forecast& forecast) {
    for (const std::string& warning : forecast.warnings()) fmt::print(stderr, "Warning: {}.\n", warning);
}

v1::Submitted submit(const Session& session, const std::filesystem::path& plan, const Fields& fields) {
    v1::Submitted submitted;
    upload(plan, [&](v1::Source source) {
        source.mutable_fields()->insert(fields.begin(), fields.end());
        submitted = session.call(&v1::Runs::Stub::Submit, source);
    });
    print_warnings(submitted.forecast());
    return submitted;
}

std::int64_t run_plan(const Session& session, const std::filesystem::path& plan, bool json, Operator confirmed_by,
                      const Fields& fields) {
    const v1::Submitted submitted = submit(session, plan, fields);
    const v1::Forecast& forecast = submitted.forecast();
    if (!json)
        fmt::print(stderr, "run {}  {}: {} points\n", submitted.run(), printable(plan.filename()), forecast.points());
    follow(
        session,
        {.run = submitted.run(), .json = json, .expected_seconds = forecast.seconds(), .confirmed_by = confirmed_by});
    return submitted.run();
}

std::int64_t calibrate(const Session& session, const std::string& name, const std::vector<std::string>& wavelengths,
                       Operator confirmed_by) {
    v1::CalibrateRequest request;
    request.set_name(name);
    request.mutable_wavelengths()->Add(wavelengths.begin(), wavelengths.end());
    const std::int64_t run = session.call(&v1::Runs::Stub::Calibrate, request).run();
    if (run == 0) {
        fmt::print("No calibration is missing or stale.\n");
        return 0;
    }
    fmt::print(stderr, "run {}  calibrate {}\n", run, name);
    std::set<std::int64_t> printed;
    const auto print_new_records = [&] {
        session.stream(&v1::Store::Stub::ListCalibrations, run_request(0), [&](const v1::Calibration& record) {
            if (record.run() == run && printed.insert(record.id()).second) print_findings(record);
        });
        std::fflush(stdout);
    };
    follow(session, {.run = run, .now_and_then = print_new_records, .confirmed_by = confirmed_by});
    print_new_records();
    return run;
}

void note_files_of(const v1::Run& run) {
    note_input_with_named_files(run.plan_path());
    note_input_with_named_files(run.bench_path());
}

void refuse_overwriting(const Session& session, const std::filesystem::path& result) {
    note_input_with_named_files(session.call(&v1::Bench::Stub::Status).bench_path());
    lightbench::refuse_overwriting(result);
}

void write_report(const Session& session, const std::vector<std::int64_t>& runs, const std::filesystem::path& path) {
    for (const std::int64_t id : runs) note_files_of(session.call(&v1::Store::Stub::GetRun, run_request(id)));
    refuse_overwriting(session, path);
    v1::ReportRequest request;
    request.mutable_runs()->Add(runs.begin(), runs.end());
    std::string page;
    session.stream(&v1::Store::Stub::Report, request, [&](const v1::Bytes& piece) { page += piece.data(); });
    write_file(path, page);
}

}  // namespace lightbench::cli
