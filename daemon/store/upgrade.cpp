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

}  // namespace

void add_missing_checksums(Store& store) {
    Faults ignored;
    const auto add_to = [&](std::initializer_list<CheckedTable> tables, const std::string& condition) {
        ignored.attempt([&] {
            store.transact([&](SQLite::Database& database) {
                for (const CheckedTable& table : tables) add_checksums(database, table, condition);
            });
        });
    };
    try {
        add_to({checked::calibration_arrays, checked::calibrations}, "true");
        add_to({checked::run_records, checked::columns, checked::cameras, checked::events}, "true");
        Reader reader(store.folder());
        for (const RunId run : readable_runs(reader, ignored)) {
            add_to({checked::frames, checked::images}, fmt::format("run = {}", run));
            Salvage(reader, run, ignored).for_each_block([&](const Table& table) {
                ignored.attempt(
                    [&] { store.transact([&](SQLite::Database& database) { add_to_points(database, run, table); }); });
            });
        }
    } catch (const Error& error) {
        // The store must open on a full disk too, so that a run can be deleted.
        if (error.cause() != Cause::storage) throw;
    }
}

}  // namespace lightbench::store
