#pragma once

#include <SQLiteCpp/SQLiteCpp.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <span>

#include "common/error.hpp"
#include "daemon/store/records.hpp"

// What the store's own files share.
namespace lightbench::store {

/// A row of `points` holds this many values; a wider run has further pages.
inline constexpr std::size_t page_width = 16;

inline constexpr int busy_timeout_ms = 10'000;

inline std::filesystem::path database_path(const std::filesystem::path& folder) { return folder / "lightbench.sqlite"; }

/// Brings the database to the present format, and refuses a newer one.
void migrate(SQLite::Database& database);

std::uint64_t checksum(std::string_view bytes, std::uint64_t seed = 0);
/// A run's checksum is the sum of these.
std::uint64_t checksum(std::int64_t point, std::size_t column, const Cell& cell);
/// The name under which a file's bytes are kept.
std::string content_key(std::string_view bytes);

inline std::string_view bytes_of(const Image& image) {
    return {reinterpret_cast<const char*>(image.data()), image.values().size_bytes()};
}

struct Blob {
    std::string_view bytes;
};

Error storage_error(const SQLite::Exception& error, const std::filesystem::path& folder);

/// Runs `action`, with SQLite's failures as storage errors.
template <class Action>
decltype(auto) guarded(const std::filesystem::path& folder, Action action) {
    try {
        return action();
    } catch (const SQLite::Exception& error) {
        throw storage_error(error, folder);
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
