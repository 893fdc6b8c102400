#include "daemon/store/database.hpp"

#include <fmt/format.h>

namespace lightbench::store {
namespace {

// Released migrations never change. The position in this list, from 1, is the format version. A later one must add no
// table, since `restore_schema` takes each table to begin on the same page in every store.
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
)sql",
                                R"sql(
ALTER TABLE run_records ADD COLUMN row_checksum INTEGER;
ALTER TABLE columns ADD COLUMN row_checksum INTEGER;
ALTER TABLE points ADD COLUMN row_checksum INTEGER;
ALTER TABLE frames ADD COLUMN row_checksum INTEGER;
ALTER TABLE cameras ADD COLUMN row_checksum INTEGER;
ALTER TABLE images ADD COLUMN row_checksum INTEGER;
ALTER TABLE calibrations ADD COLUMN row_checksum INTEGER;
ALTER TABLE calibration_arrays ADD COLUMN row_checksum INTEGER;
ALTER TABLE events ADD COLUMN row_checksum INTEGER;
)sql",
                                R"sql(
ALTER TABLE columns ADD COLUMN derived INTEGER;
ALTER TABLE columns ADD COLUMN axis TEXT;
ALTER TABLE columns ADD COLUMN axis_unit TEXT;
ALTER TABLE columns ADD COLUMN axis_values BLOB;
ALTER TABLE cameras ADD COLUMN float_unit TEXT;
DROP VIEW IF EXISTS point_values;
CREATE VIEW point_values AS SELECT * FROM (
    SELECT run, point, name, role, unit, CASE slot
        WHEN 0 THEN v0 WHEN 1 THEN v1 WHEN 2 THEN v2 WHEN 3 THEN v3 WHEN 4 THEN v4 WHEN 5 THEN v5 WHEN 6 THEN v6
        WHEN 7 THEN v7 WHEN 8 THEN v8 WHEN 9 THEN v9 WHEN 10 THEN v10 WHEN 11 THEN v11 WHEN 12 THEN v12
        WHEN 13 THEN v13 WHEN 14 THEN v14 WHEN 15 THEN v15 END AS value
    FROM columns JOIN points USING (run, page) WHERE axis IS NULL) WHERE value IS NOT NULL;
CREATE VIEW IF NOT EXISTS fields AS SELECT run, name, value FROM (
    SELECT run, substr(detail, 1, instr(detail, '=') - 1) AS name, substr(detail, instr(detail, '=') + 1) AS value,
        max(event) FROM events WHERE action = 'field' GROUP BY 1, 2)
    WHERE value != '' AND run IN (SELECT run FROM run_records);
CREATE VIEW IF NOT EXISTS rejections AS SELECT run, point, reason FROM (
    SELECT run, CAST(detail AS INTEGER) AS point, substr(detail, instr(detail, ' ') + 1) AS reason, action, max(event)
    FROM events WHERE action IN ('reject', 'restore') GROUP BY 1, 2)
    WHERE action = 'reject' AND run IN (SELECT run FROM run_records);
)sql"};

}  // namespace

int format_of(SQLite::Database& database, const std::filesystem::path& folder) {
    const int found = database.execAndGet("PRAGMA user_version").getInt();
    if (static_cast<std::size_t>(found) <= migrations.size()) return found;
    throw Error(Cause::storage,
                fmt::format("the store has format {}, and this Lightbench knows up to {}", found, migrations.size()),
                "Upgrade Lightbench", {database_path(folder)});
}

void migrate(SQLite::Database& database, const std::filesystem::path& folder) {
    const int found = format_of(database, folder);
    if (found == std::ssize(migrations)) return;
    SQLite::Transaction transaction(database);
    for (const char* migration : std::span(migrations).subspan(found)) database.exec(migration);
    database.exec(fmt::format("PRAGMA user_version = {}", migrations.size()));
    transaction.commit();
}

}  // namespace lightbench::store
