#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "daemon/store/database.hpp"

// docs/store.md defines each of these, for other programs that read a store.
namespace lightbench::store {

std::uint64_t checksum(std::string_view bytes, std::uint64_t seed = 0);
/// A run's checksum is the sum of these over all its points.
std::uint64_t checksum(std::int64_t point, std::size_t column, const Cell& cell);
/// The sum for one point.
std::uint64_t checksum(const Table& table, std::size_t row);
/// What `points` holds in place of an array. It has 53 bits, so that it is a number like any other there.
double array_checksum(const std::vector<double>& values);
/// What the column `row_checksum` keeps of a sum.
inline std::int64_t row_checksum(std::uint64_t sum) { return static_cast<std::uint32_t>(sum); }

/// A table whose rows have a checksum. `points` is not among them, since one checksum covers all pages of a point.
struct CheckedTable {
    std::string_view name;
    std::string_view covered;  ///< SQL for the values that the checksum covers, in order.
};

namespace checked {
inline constexpr CheckedTable run_records{"run_records",
                                          "points, run, name, kind, planned_points, virtual, submitted, software, "
                                          "plan_path, bench_path, bench, axes, parent"};
inline constexpr CheckedTable columns{"columns",
                                      "run, page, slot, name, role, unit, derived, axis, axis_unit, axis_values"};
inline constexpr CheckedTable columns_of_format_2{"columns", "run, page, slot, name, role, unit"};
inline constexpr CheckedTable cameras{"cameras",
                                      R"(run, camera, rows, columns, mosaic, bits, pitch, top, "left", float_unit)"};
inline constexpr CheckedTable cameras_of_format_2{"cameras",
                                                  R"(run, camera, rows, columns, mosaic, bits, pitch, top, "left")"};
inline constexpr CheckedTable frames{"frames", "run, point, camera, position, exposure"};
inline constexpr CheckedTable images{"images", "run, point, name, rows, columns, data"};
inline constexpr CheckedTable events{"events", "time, run, actor, action, detail"};
inline constexpr CheckedTable calibration_arrays{"calibration_arrays", "calibration, name, rows, columns, data"};
inline constexpr CheckedTable calibrations{"calibrations",
                                           R"(calibration, kind, key, run, time, depends_on, "values", summary, plot,
       (SELECT count(*) FROM calibration_arrays a WHERE a.calibration = calibrations.calibration))"};
}  // namespace checked

/// Gives the connection the SQL function `checksum_of(value, ...)`, which computes a `row_checksum`.
void define_checksum_function(SQLite::Database& database);

/// SQL that is true of a row unless it contradicts its checksum.
std::string is_sound(const CheckedTable& table);

/// Gives a checksum to the rows that meet the SQL `condition` and have none yet.
void add_checksums(SQLite::Database& database, const CheckedTable& table, std::string_view condition);

}  // namespace lightbench::store
