// The part of Reader that reads points.
#include <fmt/format.h>

#include "daemon/store/checksums.hpp"
#include "daemon/store/damage.hpp"
#include "daemon/store/reader.hpp"

namespace lightbench::store {
namespace {

constexpr std::int64_t points_a_block = 16384;

Cell to_cell(const SQLite::Column& column) {
    const int type = column.getType();
    if (type == SQLite::Null) return {};
    if (type == SQLite::TEXT) return column.getString();
    return column.getDouble();
}

/// The run's count of points and its checksum. While this is open, the connection reads one snapshot.
SQLite::Statement totals_of(Reader& reader, RunId run) {
    auto totals = query(reader.database(), "SELECT points, checksum FROM run_records WHERE run = ?", run);
    if (!totals.executeStep()) throw Error(Cause::not_found, fmt::format("there is no run {}", run));
    return totals;
}

void replace_array_checksums(Table& table, const std::filesystem::path& folder, RunId run, Arrays arrays) {
    for (std::size_t index = 0; index < table.columns.size(); ++index) {
        if (!table.columns[index].axis) continue;
        ColumnFile file(folder, run, table.columns[index]);
        for (std::size_t row = 0; row < table.points.size(); ++row) {
            Cell& cell = table.cells[index][row];
            const Array array = arrays == Arrays::read ? file.read(table.points[row], cell) : nullptr;
            cell = array ? Cell(array) : Cell();
        }
    }
}

}  // namespace

Table Reader::unchecked_points(RunId run, std::int64_t first, std::int64_t end, std::int64_t stride,
                               PointChecksums& checksums) {
    Table table;
    try {
        table.columns = columns(run);
    } catch (const Damaged& damage) {
        throw Damaged(fmt::format("run {}", run), damage.defect(), Damaged::Extent::whole_run);
    }
    table.cells.resize(table.columns.size());
    for (std::size_t start = 0; first < end && (start == 0 || start < table.columns.size()); start += page_width) {
        const int width = static_cast<int>(std::min(page_width, table.columns.size() - start));
        std::string sql = format_ > 1 ? "SELECT point, row_checksum" : "SELECT point, NULL";
        for (int slot = 0; slot < width; ++slot) sql += fmt::format(", v{}", slot);
        sql += " FROM points WHERE run = ? AND page = ? AND point >= ? AND point < ? AND point % ? = 0 ORDER BY point";
        auto row = query(*database_, sql, run, start / page_width, first, end, stride);
        // Every point has a row in the first page, but only as many further pages as it needs. One step past the last
        // point could meet damage that is another run's.
        std::int64_t point = first - stride;
        for (std::size_t index = 0; point < end - stride && row.executeStep(); ++index) {
            point = row.getColumn(0).getInt64();
            if (start == 0) {
                table.points.push_back(point);
                const SQLite::Column checksum = row.getColumn(1);
                checksums.push_back(checksum.isNull() ? std::nullopt : std::optional(checksum.getInt64()));
            }
            while (index < table.points.size() && table.points[index] < point) ++index;
            if (index >= table.points.size() || table.points[index] != point) break;
            for (int slot = 0; slot < width; ++slot) {
                table.cells[start + slot].resize(index);
                table.cells[start + slot].push_back(to_cell(row.getColumn(slot + 2)));
            }
        }
    }
    for (auto& column : table.cells) column.resize(table.points.size());
    return table;
}

void Reader::check_whole_run(RunId run) {
    const auto [known, is_new] = matches_run_checksum_.try_emplace(run, false);
    if (is_new) {
        Faults().attempt([&] {
            guarded(folder_, [&] {
                const auto totals = totals_of(*this, run);
                const std::int64_t points = totals.getColumn(0).getInt64();
                std::uint64_t sum = 0;
                for (std::int64_t first = 0; first < points; first += points_a_block) {
                    PointChecksums unused;
                    const Table table =
                        unchecked_points(run, first, std::min(points, first + points_a_block), 1, unused);
                    for (std::size_t row = 0; row < table.points.size(); ++row) sum += checksum(table, row);
                }
                known->second = sum == static_cast<std::uint64_t>(totals.getColumn(1).getInt64());
            });
        });
    }
    if (!known->second)
        throw Damaged(fmt::format("run {}", run), "its values do not match their checksum", Damaged::Extent::whole_run);
}

Table Reader::points(RunId run, std::int64_t first, std::int64_t end, std::int64_t stride, Arrays arrays) {
    return guarded(folder_, [&] {
        const auto totals = totals_of(*this, run);
        first = (std::max<std::int64_t>(first, 0) + stride - 1) / stride * stride;
        end = std::min(end, totals.getColumn(0).getInt64());
        PointChecksums checksums;
        Table table = unchecked_points(run, first, end, stride, checksums);
        if (table.columns.empty() && first < end)
            throw Damaged(fmt::format("run {}", run), "the names of its columns are missing",
                          Damaged::Extent::whole_run);
        std::size_t row = 0;
        for (std::int64_t point = first; point < end; point += stride, ++row) {
            const auto damaged = [&](const char* defect) {
                return Damaged(fmt::format("run {}, point {}", run, point), defect);
            };
            if (row == table.points.size() || table.points[row] != point) throw damaged("its values are missing");
            if (!checksums[row]) {
                check_whole_run(run);
            } else if (checksums[row] != row_checksum(checksum(table, row))) {
                throw damaged("its values do not match their checksum");
            }
        }
        if (arrays != Arrays::checksums) replace_array_checksums(table, folder_, run, arrays);
        return table;
    });
}

Column Reader::array_column(RunId run, const std::string& name) {
    std::vector<std::string> names;
    for (Column& column : columns(this->run(run).id)) {
        if (column.axis && column.name == name) return std::move(column);
        if (column.axis) names.push_back(column.name);
    }
    throw Error(Cause::not_found, fmt::format("run {} has no arrays named '{}'", run, name), suggest(name, names));
}

std::vector<Array> Reader::arrays(RunId run, const Column& column, std::int64_t first, std::int64_t end) {
    const Table table = points(run, first, end, 1, Arrays::checksums);
    const std::vector<Cell>& checksums = *table.find(column.name);
    ColumnFile file(folder_, run, column);
    std::vector<Array> found;
    found.reserve(checksums.size());
    for (std::size_t row = 0; row < checksums.size(); ++row)
        found.push_back(file.read(table.points[row], checksums[row]));
    return found;
}

std::vector<std::pair<std::int64_t, Cell>> Reader::cells(RunId run, std::string_view name, Role role,
                                                         std::int64_t first) {
    std::vector<std::pair<std::int64_t, Cell>> found;
    const auto is_wanted = [&](const Column& column) { return column.name == name && column.role == role; };
    if (std::ranges::none_of(columns(run), is_wanted)) return found;
    for (const std::int64_t end = this->run(run).points; first < end; first += points_a_block) {
        const Table table = points(run, first, first + points_a_block);
        const std::vector<Cell>& cells = *table.find(name, role);
        for (std::size_t row = 0; row < cells.size(); ++row) {
            if (cells[row] != Cell()) found.emplace_back(table.points[row], cells[row]);
        }
    }
    return found;
}

}  // namespace lightbench::store
