#pragma once

#include <map>
#include <string>
#include <vector>

namespace lightbench::cli {

using Fields = std::map<std::string, std::string>;

/// From words such as "sample=W12".
Fields parse_fields(const std::vector<std::string>& words);

/// The start of a day, minute or second in local time, as seconds since 1970, from text such as "2027-01-04 18:00".
/// With `is_end`, its end.
double parse_moment(const std::string& text, bool is_end);

}  // namespace lightbench::cli
