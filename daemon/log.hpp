#pragma once

#include <string_view>

/// The daemon's log, on standard error. This keeps spdlog's headers in one file.
namespace lightbench::daemon {

/// A quiet log has only alarms: the command that started the daemon reports the rest.
void start_log(bool quiet);
/// Gives the lines that are waiting a moment to be written.
void finish_log();
/// Whoever reads standard error through a pipe waits for its end, so a process that goes on alone closes it.
void let_go_of_pipe();
void log_info(std::string_view message);
void log_warning(std::string_view message);
void log_alarm(std::string_view message);

}  // namespace lightbench::daemon
