#pragma once

#include "clients/cli/fields.hpp"
#include "clients/cli/follow.hpp"
#include "lightbench/v1/runs.pb.h"

// What several commands do.
namespace lightbench::cli {

void print_warnings(const v1::Forecast& forecast);
/// Also prints the plan's warnings.
v1::Submitted submit(const Session& session, const std::filesystem::path& plan, const Fields& fields = {});
/// Submits the plan and follows it to its end. Returns the run.
std::int64_t run_plan(const Session& session, const std::filesystem::path& plan, bool json,
                      Operator confirmed_by = Operator::person, const Fields& fields = {});
/// Likewise for a calibration, whose records it prints. Returns 0 if there was nothing to do.
std::int64_t calibrate(const Session& session, const std::string& name, const std::vector<std::string>& wavelengths,
                       Operator confirmed_by = Operator::person);
/// From here on, no result replaces the files that the run was made from.
void note_files_of(const v1::Run& run);
/// As in common/overwrite.hpp, where the files of the daemon's bench count as inputs too.
void refuse_overwriting(const Session& session, const std::filesystem::path& result);
void write_report(const Session& session, const std::vector<std::int64_t>& runs, const std::filesystem::path& path);

}  // namespace lightbench::cli
