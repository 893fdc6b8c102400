#pragma once

#include "daemon/store/database.hpp"
#include "daemon/store/records.hpp"

namespace lightbench::store {

/// Writes the cells of points that are numbered from `first`. Returns the sum of their checksums.
std::uint64_t insert_cells(SQLite::Database& database, RunId run, std::int64_t first, std::span<const Column> columns,
                           std::span<const Point> points);

}  // namespace lightbench::store
