// Saves the rows of a damaged database. SQLite stops at a lost page, but can seek to the keys beyond it.
#include <fmt/format.h>

#include <fstream>
#include <limits>

#include "daemon/store/checksums.hpp"
#include "daemon/store/upkeep.hpp"

namespace lightbench::store {
namespace {

constexpr std::int64_t no_end = std::numeric_limits<std::int64_t>::max();
/// Where the last page of a table is lost, every further key fails too.
constexpr std::int64_t most_failed_seeks = 100'000;

void bind_like(SQLite::Statement& statement, int index, const SQLite::Column& value) {
    if (value.isInteger()) return statement.bind(index, value.getInt64());
    if (value.isFloat()) return statement.bind(index, value.getDouble());
    if (value.isText()) return statement.bind(index, value.getString());
    if (value.isNull()) return statement.bind(index);
    detail::bind_one(statement, index,
                     Blob{{static_cast<const char*>(value.getBlob()), static_cast<std::size_t>(value.getBytes())}});
}

class Rebuilder {
public:
    Rebuilder(Reader& damaged, SQLite::Database& copy, Faults& faults)
        : damaged_(damaged), copy_(copy), faults_(faults) {}

    void copy_all() {
        const bool has_all_records = copy_rows("run_records", "run");
        for (const char* table : {"columns", "cameras", "files", "run_calibrations", "tags"})
            copy_and_note(table, "run");
        for (const char* table : {"contents", "calibrations", "calibration_arrays", "images", "events"})
            copy_and_note(table, "rowid");
        if (!has_all_records)
            add_records_for("SELECT DISTINCT run FROM columns WHERE run NOT IN (SELECT run FROM run_records)");
        add_records_for("SELECT run FROM run_records WHERE NOT " + is_sound(checked::run_records));
        for (auto run = query(copy_, "SELECT run, points, kind = 'recovered' FROM run_records"); run.executeStep();)
            copy_points(run.getColumn(0).getInt64(),
                        run.getColumn(2).getInt() != 0 ? no_end : run.getColumn(1).getInt64());
        copy_.exec(R"sql(
            UPDATE run_records SET points = (SELECT coalesce(max(point) + 1, 0) FROM points WHERE run = run_records.run)
            WHERE kind = 'recovered' AND row_checksum IS NULL)sql");
        add_checksums(copy_, checked::run_records, "kind = 'recovered'");
        for (const char* table : {"columns", "cameras", "files", "run_calibrations", "tags", "images"})
            copy_.exec(fmt::format("DELETE FROM {} WHERE run NOT IN (SELECT run FROM run_records)", table));
        // The numbers of deleted runs stay out of use.
        copy_rows("sqlite_sequence", "rowid");
        copy_.exec(R"sql(DELETE FROM sqlite_sequence WHERE rowid NOT IN (
            SELECT rowid FROM (SELECT rowid, max(seq) FROM sqlite_sequence GROUP BY name)))sql");
    }

private:
    /// Takes the rows that meet `condition` and whose `key` is below `end`. Returns false if any may be lost.
    bool copy_rows(const std::string& table, const std::string& key, const std::string& condition = "true",
                   std::int64_t end = no_end) {
        SQLite::Statement row(damaged_.database(),
                              fmt::format("SELECT {0}, * FROM {1} WHERE {2} AND {0} >= ? AND {0} < {3} ORDER BY {0}",
                                          key, table, condition, end));
        std::vector<std::string> names;
        for (int index = 1; index < row.getColumnCount(); ++index) names.emplace_back(row.getColumnName(index));
        SQLite::Statement insert(
            copy_, fmt::format(R"(INSERT OR IGNORE INTO {} ("{}") VALUES ({}))", table, fmt::join(names, R"(", ")"),
                               fmt::join(std::string(names.size(), '?'), ", ")));
        bool is_whole = true;
        for (std::int64_t next = 0, failures = 0; next < end && failures < most_failed_seeks;) {
            row.tryReset();
            row.bind(1, next);
            try {
                while (guarded(damaged_.folder(), [&] { return row.executeStep(); })) {
                    insert.reset();
                    for (int index = 1; index < row.getColumnCount(); ++index)
                        bind_like(insert, index, row.getColumn(index));
                    insert.exec();
                    next = std::max(next, row.getColumn(0).getInt64());
                    failures = 0;
                }
                break;
            } catch (const Damaged&) {
                is_whole = false;
                ++next;
                ++failures;
            }
        }
        return is_whole;
    }

    void copy_and_note(const std::string& table, const std::string& key) {
        if (!copy_rows(table, key)) faults_.add("the database: rows of its table '" + table + "' are lost");
    }

    /// So that the points of a run whose record is lost can still be exported.
    void add_records_for(const std::string& runs) {
        std::vector<RunId> ids;
        for (auto run = query(copy_, runs); run.executeStep();) ids.push_back(run.getColumn(0).getInt64());
        for (const RunId id : ids) {
            // Marked as virtual, since figures that may be simulated must not pass for measured ones.
            query(copy_, R"sql(
                REPLACE INTO run_records (run, name, kind, status, cause, message, planned_points, virtual, submitted,
                                          software, plan_path, bench_path, bench, axes)
                VALUES (?, '', 'recovered', 'failed', 'storage', 'its record was lost', 0, true, 0, '', '', '', '{}', '[]'))sql",
                  id)
                .exec();
            faults_.add(fmt::format("run {}: its record is damaged", id));
        }
    }

    /// The counts in the run's record and its cameras show later whether any are lost.
    void copy_points(RunId run, std::int64_t end) {
        const std::string of_run = fmt::format("run = {}", run);
        const int last_page = copy_.execAndGet("SELECT max(page) FROM columns WHERE " + of_run).getInt();
        for (int page = 0; page <= last_page; ++page)
            copy_rows("points", "point", fmt::format("{} AND page = {}", of_run, page), end);
        copy_rows("frames", "point", of_run, end);
    }

    Reader& damaged_;
    SQLite::Database& copy_;
    Faults& faults_;
};

/// Other damaged rows stay, since every reader refuses them, and none would notice that they had gone. But `results`
/// is read with stock tools, which check nothing.
void remove_damaged_points(SQLite::Database& database, const std::filesystem::path& folder, Faults& faults) {
    Reader reader(folder);
    for (const RunId id : readable_runs(reader, faults)) {
        Faults found;
        for (const Gap& gap : Salvage(reader, id, found).for_each_block([](const Table&) {})) {
            if (gap.extent == Damaged::Extent::whole_run) continue;
            query(database, "DELETE FROM points WHERE run = ? AND point >= ? AND point < ?", id, gap.first, gap.end)
                .exec();
        }
    }
}

}  // namespace

void restore_schema(const std::filesystem::path& folder) {
    // From SQLite's file format: the list of free pages is named at byte 32, and the schema's root page begins at 100.
    // They become an empty list, and a leaf with no rows whose content starts at byte 4096.
    std::fstream file(database_path(folder), std::ios::in | std::ios::out | std::ios::binary);
    file.seekp(32).write("\0\0\0\0\0\0\0\0", 8).seekp(100).write("\x0d\0\0\0\0\x10\0\0", 8);
    file.close();
    guarded(folder, [&] {
        // Every store is made by the same statements, so each of its tables has the same root page as in a new one.
        SQLite::Database model(":memory:", SQLite::OPEN_READWRITE);
        migrate(model, folder);
        const auto database = open_for_writing(folder);
        database->exec("PRAGMA writable_schema = ON; BEGIN");
        SQLite::Statement insert(*database, "INSERT INTO sqlite_schema VALUES (?, ?, ?, ?, ?)");
        for (auto row = query(model, "SELECT * FROM sqlite_schema"); row.executeStep(); insert.reset()) {
            for (int index = 0; index < row.getColumnCount(); ++index)
                bind_like(insert, index + 1, row.getColumn(index));
            insert.exec();
        }
        database->exec("COMMIT");
    });
}

void rebuild_database(Reader& damaged, const std::filesystem::path& folder, Faults& faults) {
    const auto copy = open_for_writing(folder);
    guarded(folder, [&] {
        copy->exec("PRAGMA synchronous = OFF");
        migrate(*copy, folder);
        {
            const SQLite::Transaction snapshot(damaged.database());
            SQLite::Transaction transaction(*copy);
            Rebuilder(damaged, *copy, faults).copy_all();
            transaction.commit();
        }
        remove_damaged_points(*copy, folder, faults);
    });
}

}  // namespace lightbench::store
