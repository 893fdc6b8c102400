#include "daemon/store/packed_columns.hpp"

#include <fmt/format.h>

#include <cmath>
#include <set>
#include <unordered_map>

#include "daemon/store/database.hpp"

namespace lightbench::store {
namespace {

std::string select_from(const std::vector<Column>& stored, std::span<const Column> columns, bool only_ordinary) {
    std::set<std::size_t> pages;
    const auto slot_of = [&](std::string_view name, Role role) -> std::string {
        const auto found =
            std::ranges::find_if(stored, [&](const Column& each) { return each.name == name && each.role == role; });
        if (found == stored.end()) return "NULL";
        const auto index = static_cast<std::size_t>(found - stored.begin());
        pages.insert(index / page_width);
        return fmt::format("p{}.v{}", index / page_width, index % page_width);
    };
    std::string sql = "SELECT p0.point";
    for (const Column& column : columns) sql += ", " + slot_of(column.name, column.role);
    const std::string kind = only_ordinary ? slot_of("kind", Role::about) : "NULL";
    sql += " FROM points p0";
    pages.erase(0);
    for (const std::size_t page : pages)
        sql +=
            fmt::format(" LEFT JOIN points p{0} ON p{0}.run = ?1 AND p{0}.page = {0} AND p{0}.point = p0.point", page);
    return sql + " WHERE p0.run = ?1 AND p0.page = 0 AND p0.point >= ?2 AND p0.point < ?3 AND p0.point % ?4 = 0 AND " +
           kind + " IS NULL ORDER BY p0.point";
}

}  // namespace

std::vector<PackedColumn> read_packed(Reader& reader, RunId run, std::span<const Column> columns,
                                      const PointSelection& points) {
    const std::string sql = select_from(reader.columns(run), columns, points.only_ordinary);
    std::vector<PackedColumn> packed(columns.size() + 1);
    std::vector<std::unordered_map<std::string, std::uint32_t>> known(packed.size());
    guarded(reader.folder(), [&] {
        SQLite::Statement row = query(reader.database(), sql, run, points.first, points.end, points.stride);
        while (row.executeStep()) {
            for (std::size_t index = 0; index < packed.size(); ++index) {
                PackedColumn& column = packed[index];
                const SQLite::Column cell = row.getColumn(static_cast<int>(index));
                const int type = cell.getType();
                if (type == SQLite::TEXT) {
                    const auto [text, is_new] = known[index].try_emplace(cell.getString(), column.texts.size() + 1);
                    if (is_new) column.texts.push_back(text->first);
                    column.text_of_row.resize(column.numbers.size());
                    column.text_of_row.push_back(text->second);
                }
                column.numbers.push_back(type == SQLite::TEXT || type == SQLite::Null ? NAN : cell.getDouble());
            }
        }
    });
    for (PackedColumn& column : packed) {
        if (!column.texts.empty()) column.text_of_row.resize(column.numbers.size());
    }
    return packed;
}

}  // namespace lightbench::store
