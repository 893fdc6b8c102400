#include "daemon/store/checksums.hpp"

#include <fmt/format.h>
#include <sqlite3.h>
#include <xxhash.h>

#include <cmath>

namespace lightbench::store {
namespace {

std::uint64_t checksum_of_number(double number, std::uint64_t seed) {
    // SQLite stores a NaN as NULL.
    return std::isnan(number) ? 0 : checksum({reinterpret_cast<const char*>(&number), sizeof number}, seed);
}

void checksum_of(sqlite3_context* context, int count, sqlite3_value** values) {
    std::uint64_t sum = 0;
    for (int index = 0; index < count; ++index) {
        sqlite3_value* value = values[index];
        const int type = sqlite3_value_type(value);
        if (type == SQLITE_INTEGER || type == SQLITE_FLOAT) {
            sum += checksum_of_number(sqlite3_value_double(value), index);
        } else if (type != SQLITE_NULL) {
            const auto* bytes = static_cast<const char*>(sqlite3_value_blob(value));
            sum += checksum({bytes, static_cast<std::size_t>(sqlite3_value_bytes(value))}, index);
        }
    }
    sqlite3_result_int64(context, row_checksum(sum));
}

}  // namespace

std::uint64_t checksum(std::string_view bytes, std::uint64_t seed) {
    return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::uint64_t checksum(std::int64_t point, std::size_t column, const Cell& cell) {
    const std::uint64_t seed = static_cast<std::uint64_t>(point) << 16 | column;
    if (const auto* text = std::get_if<std::string>(&cell)) return checksum(*text, seed);
    const auto* number = std::get_if<double>(&cell);
    return number == nullptr ? 0 : checksum_of_number(*number, seed);
}

std::uint64_t checksum(const Table& table, std::size_t row) {
    std::uint64_t sum = 0;
    for (std::size_t column = 0; column < table.cells.size(); ++column)
        sum += checksum(table.points[row], column, table.cells[column][row]);
    return sum;
}

double array_checksum(const std::vector<double>& values) {
    return static_cast<double>(checksum(bytes_of(values)) >> 11);
}

std::string content_key(std::string_view bytes) {
    const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
    return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

void define_checksum_function(SQLite::Database& database) {
    database.createFunction("checksum_of", -1, true, nullptr, checksum_of);
}

std::string is_sound(const CheckedTable& table) {
    return fmt::format("coalesce(row_checksum = checksum_of({}), true)", table.covered);
}

void add_checksums(SQLite::Database& database, const CheckedTable& table, std::string_view condition) {
    database.exec(fmt::format("UPDATE {} SET row_checksum = checksum_of({}) WHERE {} AND row_checksum IS NULL",
                              table.name, table.covered, condition));
}

}  // namespace lightbench::store
