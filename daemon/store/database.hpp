#pragma once

#include <SQLiteCpp/SQLiteCpp.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <memory>
#include <span>

#include "common/error.hpp"
#include "daemon/store/records.hpp"

// What the store's own files share.
namespace lightbench::store {

/// A row of `points` holds this many values; a wider run has further pages.
inline constexpr std::size_t page_width = 16;

inline constexpr int busy_timeout_ms = 10'000;

inline std::filesystem::path database_path(const std::filesystem::path& folder) { return folder / "lightbench.sqlite"; }

/// It is made if there is none.
std::unique_ptr<SQLite::Database> open_for_writing(const std::filesystem::path& folder);
/// Also in a folder that is read-only.
std::unique_ptr<SQLite::Database> open_for_reading(const std::filesystem::path& folder);

/// Refuses a format that is newer than this program's.
int format_of(SQLite::Database& database, const std::filesystem::path& folder);
/// Brings the database to the present format.
void migrate(SQLite::Database& database, const std::filesystem::path& folder);

/// The name under which a file's bytes are kept.
std::string content_key(std::string_view bytes);

inline std::string_view bytes_of(const Image& image) {
    return {reinterpret_cast<const char*>(image.data()), image.values().size_bytes()};
}

inline std::string_view bytes_of(const std::vector<double>& values) {
    return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double)};
}

/// SQL that says whether a row of `columns` from before format 3 is derived. Then, a result with no dot in its name was
/// a score, unless it had been asked for.
inline constexpr std::string_view derived_by_name = R"sql(CASE role
    WHEN 'about' THEN name IN ('reference', 'classes', 'fault')
    WHEN 'result' THEN
        NOT EXISTS (SELECT 1 FROM columns c WHERE c.run = columns.run AND c.role = 'asked' AND c.name = columns.name)
        AND (NOT instr(substr(name, 1, instr(name || '@', '@')), '.') OR EXISTS (
            SELECT 1 FROM cameras WHERE run = columns.run AND
                name IN (camera || '.mean', camera || '.peak', camera || '.clipped', camera || '.rate')))
    ELSE false END)sql";

struct Blob {
    std::string_view bytes;
};

Error store_has_gone(const std::filesystem::path& folder);
/// What is damaged is thrown as `Damaged`.
[[noreturn]] void throw_storage_error(const SQLite::Exception& error, const std::filesystem::path& folder);

/// Runs `action`, with SQLite's failures as storage errors.
template <class Action>
decltype(auto) guarded(const std::filesystem::path& folder, Action action) {
    try {
        return action();
    } catch (const SQLite::Exception& error) {
        throw_storage_error(error, folder);
    }
}

namespace detail {
inline void bind_one(SQLite::Statement& statement, int index, const Blob& blob) {
    statement.bindNoCopy(index, blob.bytes.empty() ? "" : blob.bytes.data(), static_cast<int>(blob.bytes.size()));
}
inline void bind_one(SQLite::Statement& statement, int index, std::string_view text) {
    statement.bind(index, std::string(text));
}
inline void bind_one(SQLite::Statement& statement, int index, double number) { statement.bind(index, number); }
template <std::integral T>
void bind_one(SQLite::Statement& statement, int index, T number) {
    statement.bind(index, static_cast<std::int64_t>(number));
}
}  // namespace detail

template <class... Arguments>
SQLite::Statement query(const SQLite::Database& database, const std::string& sql, const Arguments&... arguments) {
    SQLite::Statement statement(database, sql);
    [[maybe_unused]] int index = 0;
    (detail::bind_one(statement, ++index, arguments), ...);
    return statement;
}

}  // namespace lightbench::store
