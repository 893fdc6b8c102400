#pragma once

#include <string>
#include <vector>

#include "lightbench/v1/types.pb.h"

// How the command line shows things.
namespace lightbench::cli {

/// With control characters replaced, so that users' text cannot command the terminal.
std::string printable(std::string text);

/// Prints the rows in aligned columns.
void print_table(const std::vector<std::vector<std::string>>& rows);

std::string shown(const std::string& name, const v1::Value& value);
std::string shown(const std::string& name, double number, const std::string& unit);
std::string shown_duration(double seconds);
/// In local time.
std::string shown_time(double since_1970);

/// Prints a JSON line for each point. It only names the point's arrays, whose text would be far slower than a run.
void print_json(std::int64_t run, const v1::Points& points);

}  // namespace lightbench::cli
