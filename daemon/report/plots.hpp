#pragma once

#include "common/svg_plot.hpp"
#include "daemon/report/html.hpp"
#include "daemon/report/run_data.hpp"

// One variable against others of the same length. Rows that share a place in a plot are averaged, and a curve
// shows their spread.
namespace lightbench::daemon::report {

inline constexpr std::size_t most_curves = 6;

/// The number of its different values, up to 300.
std::size_t count_levels(const Variable& variable);

/// The points of a curve for each level of `by`, or with none of one curve, in SI units.
std::map<double, std::vector<Series::Point>> mean_curves(const Variable& reading, const Variable& across,
                                                         const Variable* by);
std::vector<Series::Point> in_units(std::vector<Series::Point> points, const DisplayUnit& x, const DisplayUnit& y);

/// A curve for each level of `by`, if there is such a variable. `remark` follows the title.
Html curves_of(const Variable& reading, const Variable& across, const Variable* by, const std::string& remark = "");
Html map_of(const Variable& reading, const Variable& across, const Variable& up, const std::string& remark = "");

/// `most` positions among `count`, evenly spread.
std::vector<std::size_t> spread(std::size_t count, std::size_t most);

}  // namespace lightbench::daemon::report
