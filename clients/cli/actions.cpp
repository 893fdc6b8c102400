#include "clients/cli/actions.hpp"

#include <fmt/format.h>

#include "clients/cli/follow.hpp"
#include "clients/cli/output.hpp"
#include "common/files.hpp"
#include "lightbench/v1/runs.grpc.pb.h"
#include "lightbench/v1/store.grpc.pb.h"

namespace lightbench::cli {

std::int64_t run_plan(const Session& session, const std::filesystem::path& plan, bool json) {
    const v1::Submitted submitted = session.call(&v1::Runs::Stub::Submit, source_of(plan));
    const v1::Forecast& forecast = submitted.forecast();
    for (const std::string& warning : forecast.warnings()) fmt::print(stderr, "Warning: {}.\n", warning);
    if (!json)
        fmt::print(stderr, "run {}  {}: {} points\n", submitted.run(), printable(plan.filename()), forecast.points());
    follow(session, {.run = submitted.run(), .json = json, .expected_seconds = forecast.seconds()});
    return submitted.run();
}

std::int64_t calibrate(const Session& session, const std::string& name, const std::vector<std::string>& wavelengths) {
    v1::CalibrateRequest request;
    request.set_name(name);
    request.mutable_wavelengths()->Add(wavelengths.begin(), wavelengths.end());
    const std::int64_t run = session.call(&v1::Runs::Stub::Calibrate, request).run();
    if (run == 0) {
        fmt::print("No calibration is missing or stale.\n");
        return 0;
    }
    fmt::print(stderr, "run {}  calibrate {}\n", run, name);
    follow(session, {.run = run});
    std::vector<std::vector<std::string>> rows;
    session.stream(&v1::Store::Stub::ListCalibrations, run_request(0), [&](const v1::Calibration& record) {
        if (record.run() != run) return;
        // A long summary is a list of findings, and each gets a line.
        for (std::size_t start = 0, end = 0; start < record.summary().size(); start = end + 2) {
            end = std::min(record.summary().find("; ", record.summary().size() > 110 ? start : std::string::npos),
                           record.summary().size());
            rows.push_back({"", start == 0 ? record.kind() : "", start == 0 ? record.key() : "",
                            record.summary().substr(start, end - start)});
        }
    });
    print_table(rows);
    return run;
}

void write_report(const Session& session, const std::vector<std::int64_t>& runs, const std::filesystem::path& path) {
    v1::ReportRequest request;
    request.mutable_runs()->Add(runs.begin(), runs.end());
    std::string page;
    session.stream(&v1::Store::Stub::Report, request, [&](const v1::Bytes& piece) { page += piece.data(); });
    write_file(path, page);
}

}  // namespace lightbench::cli
