#include "daemon/store/point_rows.hpp"

#include <fmt/format.h>

#include "daemon/store/checksums.hpp"

namespace lightbench::store {
namespace {

/// Within one statement, SQLite appends a row without searching for its place.
constexpr std::size_t rows_a_statement = 64;

/// One page of one point.
struct Row {
    std::int64_t point;
    std::span<const Cell> cells;
    std::optional<std::int64_t> checksum;
};

/// OR FAIL spares the statement a journal of its own. The whole transaction is rolled back anyway.
std::string insertion(RunId run, std::size_t page, std::size_t width, std::size_t rows) {
    std::string sql = "INSERT OR FAIL INTO points (run, page, point, row_checksum";
    std::string row = fmt::format("({}, {}, ?, ?", run, page);
    for (std::size_t slot = 0; slot < width; ++slot) {
        sql += fmt::format(", v{}", slot);
        row += ", ?";
    }
    return fmt::format("{}) VALUES {})", sql, fmt::join(std::vector(rows, row), "), "));
}

void insert_page(SQLite::Database& database, RunId run, std::size_t page, std::span<const Row> rows) {
    std::size_t width = 0;
    for (const Row& row : rows) width = std::max(width, row.cells.size());
    for (const std::size_t count : {rows_a_statement, std::size_t{1}}) {
        if (rows.size() < count) continue;
        SQLite::Statement statement(database, insertion(run, page, width, count));
        for (; rows.size() >= count; rows = rows.subspan(count)) {
            int next = 1;
            for (const Row& row : rows.first(count)) {
                statement.bind(next, row.point);
                if (row.checksum) statement.bind(next + 1, *row.checksum);
                for (int index = next + 2; const Cell& cell : row.cells) {
                    if (const auto* value = std::get_if<double>(&cell)) statement.bind(index, *value);
                    if (const auto* text = std::get_if<std::string>(&cell)) statement.bindNoCopy(index, *text);
                    ++index;
                }
                next += static_cast<int>(2 + width);
            }
            statement.exec();
            statement.reset();
            statement.clearBindings();
        }
    }
}

bool is_array(const Cell& cell) { return std::holds_alternative<Array>(cell); }

/// An array lies in a file of its own, and its cell holds its checksum.
std::vector<Cell> with_checksums_for_arrays(std::vector<Cell> cells, std::span<const Column> columns) {
    for (std::size_t column = 0; column < cells.size(); ++column) {
        if (!is_array(cells[column])) continue;
        if (!columns[column].axis) throw Error(Cause::internal, columns[column].name + " has no axis");
        cells[column] = array_checksum(*std::get<Array>(cells[column]));
    }
    return cells;
}

}  // namespace

std::uint64_t insert_cells(SQLite::Database& database, RunId run, std::int64_t first, std::span<const Column> columns,
                           std::span<const Point> points) {
    std::vector<std::vector<Row>> pages(columns.size() / page_width + 1);
    std::vector<std::vector<Cell>> rewritten;
    std::uint64_t total = 0;
    for (std::int64_t number = first; const Point& point : points) {
        const std::span<const Cell> cells =
            std::ranges::any_of(point.cells, is_array)
                ? rewritten.emplace_back(with_checksums_for_arrays(point.cells, columns))
                : point.cells;
        std::uint64_t sum = 0;
        for (std::size_t column = 0; column < cells.size(); ++column) sum += checksum(number, column, cells[column]);
        total += sum;
        for (std::size_t start = 0; start == 0 || start < cells.size(); start += page_width) {
            pages.at(start / page_width)
                .push_back({number, cells.subspan(start, std::min(page_width, cells.size() - start)),
                            start == 0 ? std::optional(row_checksum(sum)) : std::nullopt});
        }
        ++number;
    }
    for (std::size_t page = 0; page < pages.size(); ++page) insert_page(database, run, page, pages[page]);
    return total;
}

}  // namespace lightbench::store
