#pragma once

#include "daemon/report/html.hpp"
#include "daemon/report/run_data.hpp"

// One variable against others of the same length. Rows that share a place in a plot are averaged.
namespace lightbench::daemon::report {

inline constexpr std::size_t most_curves = 6;

/// The number of its different values, up to 300.
std::size_t count_levels(const Variable& variable);

/// A curve for each level of `by`, if there is such a variable. `remark` follows the title.
Html curves_of(const Variable& reading, const Variable& across, const Variable* by, const std::string& remark = "");
Html map_of(const Variable& reading, const Variable& across, const Variable& up, const std::string& remark = "");

/// `most` positions among `count`, evenly spread.
std::vector<std::size_t> spread(std::size_t count, std::size_t most);

}  // namespace lightbench::daemon::report
