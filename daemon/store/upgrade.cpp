#include "daemon/store/upgrade.hpp"

#include <fmt/format.h>

#include "daemon/store/checksums.hpp"
#include "daemon/store/salvage.hpp"

namespace lightbench::store {
namespace {

void add_to_points(SQLite::Database& database, RunId run, const Table& table) {
    auto update =
        query(database, "UPDATE points SET row_checksum = ?2 WHERE run = ?1 AND page = 0 AND point = ?3", run);
    for (std::size_t row = 0; row < table.points.size(); ++row) {
        update.reset();
        update.bind(2, row_checksum(checksum(table, row)));
        update.bind(3, table.points[row]);
        update.exec();
    }
}

/// False where damage hides the answer.
bool holds(Reader& reader, const std::string& condition) {
    bool answer = false;
    Faults().attempt([&] {
        answer = guarded(reader.folder(),
                         [&] { return reader.database().execAndGet("SELECT (" + condition + ")").getInt() != 0; });
    });
    return answer;
}

}  // namespace

void add_missing_checksums(Store& store) {
    Reader reader(store.folder());
    if (!holds(reader, "SELECT 1 FROM run_records WHERE row_checksum IS NULL") &&
        !holds(reader, "SELECT row_checksum IS NULL FROM events ORDER BY event LIMIT 1"))
        return;
    Faults ignored;
    const auto add_to = [&](std::initializer_list<CheckedTable> tables, const std::string& condition) {
        ignored.attempt([&] {
            store.transact([&](SQLite::Database& database) {
                for (const CheckedTable& table : tables) add_checksums(database, table, condition);
            });
        });
    };
    add_to({checked::calibration_arrays, checked::calibrations}, "true");
    add_to({checked::columns, checked::cameras, checked::events}, "true");
    for (const RunId run : readable_runs(reader, ignored)) {
        const std::string of_run = fmt::format("run = {}", run);
        if (!holds(reader, "SELECT row_checksum IS NULL FROM run_records WHERE " + of_run)) continue;
        add_to({checked::frames, checked::images}, of_run);
        Salvage(reader, run, ignored).for_each_block([&](const Table& table) {
            ignored.attempt(
                [&] { store.transact([&](SQLite::Database& database) { add_to_points(database, run, table); }); });
        });
        // Last, since it marks the run as done.
        add_to({checked::run_records}, of_run);
    }
}

void mark_derived_columns(Store& store) {
    Reader reader(store.folder());
    if (!holds(reader, "SELECT derived IS NULL FROM columns ORDER BY run LIMIT 1")) return;
    Faults().attempt([&] {
        store.transact([](SQLite::Database& database) {
            // The checksum gains a term, so that a row which was damaged stays so.
            database.exec(
                fmt::format("UPDATE columns SET derived = {0}, row_checksum = "
                            "(row_checksum + checksum_of(NULL, NULL, NULL, NULL, NULL, NULL, {0})) & 0xFFFFFFFF WHERE "
                            "derived IS NULL",
                            derived_by_name));
        });
    });
}

}  // namespace lightbench::store
