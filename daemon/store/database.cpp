#include "daemon/store/database.hpp"

#include <fmt/format.h>
#include <sqlite3.h>
#include <xxhash.h>

#include <cmath>

namespace lightbench::store {
namespace {

// Released migrations never change. The position in this list, from 1, is the format version.
constexpr std::array migrations{R"sql(
CREATE TABLE run_records (
    run INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, kind TEXT NOT NULL, status TEXT NOT NULL,
    cause TEXT NOT NULL DEFAULT '', message TEXT NOT NULL DEFAULT '', planned_points INTEGER NOT NULL,
    points INTEGER NOT NULL DEFAULT 0, virtual INTEGER NOT NULL, submitted REAL NOT NULL, started REAL, ended REAL,
    software TEXT NOT NULL, plan_path TEXT NOT NULL, bench_path TEXT NOT NULL, bench TEXT NOT NULL, axes TEXT NOT NULL,
    parent INTEGER, checksum INTEGER NOT NULL DEFAULT 0);
CREATE TABLE columns (
    run INTEGER NOT NULL REFERENCES run_records ON DELETE CASCADE, page INTEGER NOT NULL, slot INTEGER NOT NULL,
    name TEXT NOT NULL, role TEXT NOT NULL, unit TEXT NOT NULL, PRIMARY KEY (run, page, slot)) WITHOUT ROWID;
CREATE TABLE points (
    run INTEGER NOT NULL, page INTEGER NOT NULL, point INTEGER NOT NULL,
    v0, v1, v2, v3, v4, v5, v6, v7, v8, v9, v10, v11, v12, v13, v14, v15, PRIMARY KEY (run, page, point)) WITHOUT ROWID;
CREATE TABLE frames (
    run INTEGER NOT NULL REFERENCES run_records ON DELETE CASCADE, point INTEGER NOT NULL, camera TEXT NOT NULL,
    position INTEGER NOT NULL, exposure REAL NOT NULL, checksum INTEGER NOT NULL,
    PRIMARY KEY (run, point, camera, position)) WITHOUT ROWID;
CREATE TABLE cameras (
    run INTEGER NOT NULL REFERENCES run_records ON DELETE CASCADE, camera TEXT NOT NULL, frames INTEGER NOT NULL,
    rows INTEGER NOT NULL, columns INTEGER NOT NULL, mosaic TEXT NOT NULL, bits INTEGER NOT NULL, pitch REAL NOT NULL,
    top INTEGER NOT NULL, "left" INTEGER NOT NULL, PRIMARY KEY (run, camera));
CREATE TABLE images (
    run INTEGER NOT NULL REFERENCES run_records ON DELETE CASCADE, point INTEGER NOT NULL, name TEXT NOT NULL,
    rows INTEGER NOT NULL, columns INTEGER NOT NULL, data BLOB NOT NULL, PRIMARY KEY (run, point, name));
CREATE TABLE contents (key TEXT PRIMARY KEY, bytes BLOB NOT NULL);
CREATE TABLE files (
    run INTEGER NOT NULL REFERENCES run_records ON DELETE CASCADE, path TEXT NOT NULL, key TEXT NOT NULL,
    PRIMARY KEY (run, path)) WITHOUT ROWID;
CREATE TABLE calibrations (
    calibration INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, key TEXT NOT NULL, run INTEGER, time REAL NOT NULL,
    depends_on TEXT NOT NULL, "values" TEXT NOT NULL, summary TEXT NOT NULL, plot TEXT NOT NULL);
CREATE TABLE calibration_arrays (
    calibration INTEGER NOT NULL REFERENCES calibrations, name TEXT NOT NULL, rows INTEGER NOT NULL,
    columns INTEGER NOT NULL, data BLOB NOT NULL, PRIMARY KEY (calibration, name));
CREATE TABLE run_calibrations (
    run INTEGER NOT NULL REFERENCES run_records ON DELETE CASCADE, calibration INTEGER NOT NULL REFERENCES calibrations,
    PRIMARY KEY (run, calibration)) WITHOUT ROWID;
CREATE TABLE tags (
    run INTEGER NOT NULL REFERENCES run_records ON DELETE CASCADE, tag TEXT NOT NULL, PRIMARY KEY (run, tag)) WITHOUT ROWID;
CREATE TABLE events (
    event INTEGER PRIMARY KEY, time REAL NOT NULL, run INTEGER, actor TEXT NOT NULL, action TEXT NOT NULL,
    detail TEXT NOT NULL);
CREATE INDEX events_by_run ON events (run);

CREATE VIEW runs AS SELECT run, name, status FROM run_records;
CREATE VIEW point_values AS SELECT * FROM (
    SELECT run, point, name, role, unit, CASE slot
        WHEN 0 THEN v0 WHEN 1 THEN v1 WHEN 2 THEN v2 WHEN 3 THEN v3 WHEN 4 THEN v4 WHEN 5 THEN v5 WHEN 6 THEN v6
        WHEN 7 THEN v7 WHEN 8 THEN v8 WHEN 9 THEN v9 WHEN 10 THEN v10 WHEN 11 THEN v11 WHEN 12 THEN v12
        WHEN 13 THEN v13 WHEN 14 THEN v14 WHEN 15 THEN v15 END AS value
    FROM columns JOIN points USING (run, page)) WHERE value IS NOT NULL;
CREATE VIEW results AS SELECT run, point, name, value FROM point_values WHERE role = 'result';
)sql"};

}  // namespace

void migrate(SQLite::Database& database) {
    const auto found = static_cast<std::size_t>(database.execAndGet("PRAGMA user_version").getInt());
    if (found > migrations.size()) {
        throw Error(
            Cause::storage,
            fmt::format("the store has format {}, and this Lightbench knows up to {}", found, migrations.size()),
            "Upgrade Lightbench", {database.getFilename()});
    }
    for (std::size_t version = found; version < migrations.size(); ++version) {
        SQLite::Transaction transaction(database);
        database.exec(migrations.at(version));
        database.exec(fmt::format("PRAGMA user_version = {}", version + 1));
        transaction.commit();
    }
}

std::uint64_t checksum(std::string_view bytes, std::uint64_t seed) {
    return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::uint64_t checksum(std::int64_t point, std::size_t column, const Cell& cell) {
    const std::uint64_t seed = static_cast<std::uint64_t>(point) << 16 | column;
    if (const auto* text = std::get_if<std::string>(&cell)) return checksum(*text, seed);
    const auto* number = std::get_if<double>(&cell);
    // SQLite stores a NaN as NULL.
    if (number == nullptr || std::isnan(*number)) return 0;
    return checksum({reinterpret_cast<const char*>(number), sizeof *number}, seed);
}

std::string content_key(std::string_view bytes) {
    const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
    return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

Error storage_error(const SQLite::Exception& error, const std::filesystem::path& folder) {
    const Place place{database_path(folder).string()};
    std::error_code ignored;
    // A full disk can also show as an I/O error, when the shared-memory file grows.
    if (error.getErrorCode() == SQLITE_FULL || std::filesystem::space(folder, ignored).available < (64 << 10)) {
        return {Cause::storage, "the disk is full", "Make room, then try again", place};
    }
    if (error.getErrorCode() == SQLITE_BUSY) {
        return {Cause::storage, "another program has kept the database locked",
                "Close it, or have it open the file read-only; then try again", place};
    }
    if (error.getErrorCode() == SQLITE_CORRUPT || error.getErrorCode() == SQLITE_NOTADB)
        return {Cause::storage, std::string("it is damaged (") + error.what() + ")", "Restore it from a backup", place};
    return {Cause::storage, error.what(), "Check the disk and the folder's permissions, then run 'lightbench verify'",
            place};
}

}  // namespace lightbench::store
