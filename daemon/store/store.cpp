#include "daemon/store/store.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <nlohmann/json.hpp>

#include "common/descriptor.hpp"
#include "common/json.hpp"
#include "common/listing.hpp"
#include "common/overwrite.hpp"
#include "common/read_only_store.hpp"
#include "daemon/log.hpp"
#include "daemon/store/checksums.hpp"
#include "daemon/store/salvage.hpp"
#include "daemon/store/upgrade.hpp"

namespace lightbench::store {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr off_t reserve_size = 256 << 10;
/// SQLite takes no row of 10^9 bytes.
constexpr std::size_t largest_kept_file = 999'000'000;

fs::path reserve_path(const fs::path& folder) { return folder / "reserve"; }

std::pair<std::uint64_t, std::uint64_t> inode_of(const std::string& path) {
    struct stat found{};
    ::stat(path.c_str(), &found);
    return {found.st_dev, found.st_ino};
}

void add_event(SQLite::Database& database, const Event& event) {
    query(database, "INSERT INTO events (time, run, actor, action, detail) VALUES (?, nullif(?, 0), ?, ?, ?)",
          event.time, event.run, event.actor, event.action, event.detail)
        .exec();
    add_checksums(database, checked::events, "event = last_insert_rowid()");
}

/// For what must be possible on a full disk: recording that, and making room.
void on_reserve(const fs::path& folder, const std::function<void()>& write) {
    try {
        write();
    } catch (const Error&) {
        if (!fs::remove(reserve_path(folder))) throw;
        write();
    }
}

}  // namespace

Store::Store(const fs::path& folder) : folder_(fs::absolute(folder)) {
    if (stands_in_for_read_only_store(folder_)) {
        const Reader refuses_what_cannot_be_read(folder_);
        refusal_.emplace(Cause::storage, "the data folder is read-only",
                         "Make a copy with 'lightbench backup', and use that");
        return;
    }
    try {
        open();
    } catch (const Damaged& damage) {
        // It is still read, so that what is sound can be saved.
        database_.reset();
        refusal_ = damage;
    }
}

void Store::open() {
    database_ = open_for_writing(folder_);
    guarded(folder_, [&] {
        // Where it cannot change the mode, SQLite answers with the old one.
        if (database_->execAndGet("PRAGMA journal_mode = WAL").getString() != "wal")
            throw Error(Cause::storage, "SQLite cannot keep its log here", "Use a local disk", {folder_.string()});
        // A long read lets the log grow, and without a limit it would keep that size.
        database_->exec("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA journal_size_limit = 67108864");
    });
    on_reserve(folder_, [&] { guarded(folder_, [&] { migrate(*database_, folder_); }); });
    const std::string file = link_target(database_path(folder_));
    for (const std::string& path : {file, file + "-wal"}) open_files_[path] = inode_of(path);
    interrupt_runs_cut_short();
    try {
        add_missing_checksums(*this);
        mark_derived_columns(*this);
    } catch (const Error& error) {
        // The store must open on a full disk too, so that a run can be deleted.
        if (error.cause() != Cause::storage) throw;
        daemon::log_alarm("the store's upgrade is not finished, and no run starts until it is: " + error.problem());
    }
}

void Store::interrupt_runs_cut_short() {
    Faults ignored;
    Reader reader(folder_);
    std::vector<Run> runs;
    if (!ignored.attempt([&] { runs = reader.runs({.status = "running"}); })) {
        for (const RunId id : readable_runs(reader, ignored)) runs.push_back(reader.run(id));
    }
    for (const Run& run : runs) {
        if (run.status != Status::running) continue;
        // A full disk may be why it was cut short.
        fs::remove(reserve_path(folder_));
        ignored.attempt([&] { reconcile_frames(run.id); });
        ignored.attempt([&] {
            set_status(run.id, Status::interrupted, Error(Cause::cancelled, "the daemon died during the run"));
        });
    }
}

Store::~Store() = default;

void Store::close() {
    mutex_.lock();
    database_.reset();
}

std::string_view Store::software() { return "lightbench " LIGHTBENCH_VERSION; }

void Store::require_in_place() const {
    for (const auto& [path, inode] : open_files_) {
        if (inode_of(path) != inode) throw store_has_gone(folder_);
    }
}

void Store::transact(const std::function<void(SQLite::Database&)>& action) {
    const std::lock_guard lock(mutex_);
    if (refusal_) throw Error(*refusal_);
    guarded(folder_, [&] {
        // Immediate, so that a user's own writing connection makes us wait rather than fail.
        SQLite::Transaction transaction(*database_, SQLite::TransactionBehavior::IMMEDIATE);
        action(*database_);
        transaction.commit();
    });
    // Afterwards, so that a folder which was only moved still learns why its run failed.
    require_in_place();
}

RunId Store::create_run(const Run& run, const FileSet::Contents& files, const std::vector<std::int64_t>& calibrations) {
    for (const auto& [path, bytes] : files) {
        if (bytes.size() <= largest_kept_file) continue;
        throw Error(Cause::too_large, "a run keeps a copy of its files, and this one is over 999 MB",
                    "Compress it, or split it", {path});
    }
    Json axes = Json::array();
    for (const SweepAxis& axis : run.axes) axes.push_back({{"names", axis.names}, {"size", axis.size}});
    RunId id = 0;
    transact([&](SQLite::Database& database) {
        id = database.execAndGet("SELECT coalesce(max(seq), 0) + 1 FROM sqlite_sequence WHERE name = 'run_records'")
                 .getInt64();
        // Frames and arrays that outlived their database are still somebody's data.
        while (fs::exists(frames_folder(folder_, id)) || fs::exists(arrays_folder(folder_, id))) ++id;
        query(database,
              "INSERT INTO run_records (run, name, kind, status, planned_points, virtual, submitted, software, "
              "plan_path, bench_path, bench, axes, parent) "
              "VALUES (?, ?, ?, 'queued', ?, ?, ?, ?, ?, ?, ?, ?, nullif(?, 0))",
              id, run.name, run.kind, run.planned_points, run.is_virtual, wall_clock(), software(), run.plan_path,
              run.bench_path, dumped(Json(run.bench)), dumped(axes), run.parent)
            .exec();
        add_checksums(database, checked::run_records, fmt::format("run = {}", id));
        for (const auto& [path, bytes] : files) {
            if (is_listing(path)) continue;
            const std::string key = content_key(bytes);
            // An equal file of an earlier run is shared, and so mended if it has been damaged.
            query(database,
                  "INSERT INTO contents VALUES (?1, ?2) ON CONFLICT DO UPDATE SET bytes = ?2 WHERE bytes != ?2", key,
                  Blob{bytes})
                .exec();
            query(database, "INSERT INTO files VALUES (?, ?, ?)", id, path, key).exec();
        }
        for (const auto used : calibrations)
            query(database, "INSERT INTO run_calibrations VALUES (?, ?)", id, used).exec();
        for (const auto& tag : run.tags) query(database, "INSERT OR IGNORE INTO tags VALUES (?, ?)", id, tag).exec();
    });
    return id;
}

void Store::set_status(RunId run, Status status, const std::optional<Error>& why) {
    if (status == Status::running) {
        require_in_place();
        add_missing_checksums(*this);
        ::posix_fallocate(Descriptor::open(reserve_path(folder_), O_WRONLY | O_CREAT).get(), 0, reserve_size);
    }
    const std::string message = why ? why->what() : "";
    const auto update = [&](SQLite::Database& database) {
        query(database,
              "UPDATE run_records SET status = ?1, cause = ?2, message = ?3, "
              "started = coalesce(started, iif(?1 = 'running', ?4, NULL)), "
              "ended = iif(?1 IN ('queued', 'running'), NULL, ?4) WHERE run = ?5",
              name_of(status), why ? name_of(why->cause()) : "", message, wall_clock(), run)
            .exec();
        add_event(database, {run, "daemon", std::string(name_of(status)), message});
    };
    status == Status::running ? transact(update) : on_reserve(folder_, [&] { transact(update); });
}

void Store::reconcile_frames(RunId run) {
    // A folder that has taken this one's name belongs to another daemon.
    require_in_place();
    std::int64_t lost = 0;
    Reader reader(folder_);
    for (const CameraEntry& camera : reader.cameras(run))
        lost += FrameArray(folder_, run, camera.name, camera.format).reconcile(camera.frames);
    for (const Column& column : reader.columns(run)) {
        if (column.axis) ColumnFile(folder_, run, column).reconcile(reader.run(run).points);
    }
    if (lost == 0) return;
    throw Damaged("", fmt::format("{} of the run's frames have been deleted or moved", lost), Damaged::Extent::part,
                  {frames_folder(folder_, run)}, "Put them back and resume, or start a new run");
}

void Store::set_tag(RunId run, const std::string& tag, bool present) {
    transact([&](SQLite::Database& database) {
        query(database,
              present ? "INSERT OR IGNORE INTO tags VALUES (?, ?)" : "DELETE FROM tags WHERE run = ? AND tag = ?", run,
              tag)
            .exec();
    });
}

void Store::remove(RunId run) {
    const auto delete_from = [&](std::initializer_list<std::string_view> tables) {
        on_reserve(folder_, [&] {
            transact([&](SQLite::Database& database) {
                for (const std::string_view table : tables)
                    query(database, fmt::format("DELETE FROM {} WHERE run = ?", table), run).exec();
            });
        });
    };
    Faults ignored;
    if (!ignored.attempt([&] { delete_from({"points", "run_records"}); })) {
        // Rows on or beside a lost page cannot be deleted. They stay behind, and nothing refers to them.
        {
            // A new connection does not enforce foreign keys, and so leaves the other tables alone.
            const std::lock_guard lock(mutex_);
            guarded(folder_,
                    [&] { query(*open_for_writing(folder_), "DELETE FROM run_records WHERE run = ?", run).exec(); });
        }
        for (const char* table :
             {"points", "columns", "frames", "cameras", "images", "files", "run_calibrations", "tags"})
            ignored.attempt([&] { delete_from({table}); });
    }
    fs::remove_all(frames_folder(folder_, run));
    fs::remove_all(arrays_folder(folder_, run));
    ignored.attempt([&] {
        transact([](SQLite::Database& database) {
            database.exec("DELETE FROM contents WHERE key NOT IN (SELECT key FROM files)");
        });
    });
}

void Store::log(const Event& event) {
    transact([&](SQLite::Database& database) { add_event(database, event); });
}

bool Store::log_if_possible(const Event& event) noexcept {
    try {
        log(event);
        return true;
    } catch (const Error&) {
        return false;
    }
}

void Store::add_calibrations(std::span<calibration::Record> records, RunId run) {
    transact([&](SQLite::Database& database) {
        for (calibration::Record& record : records) {
            query(database, "INSERT INTO calibrations VALUES (NULL, ?, ?, nullif(?, 0), ?, ?, ?, ?, ?, NULL)",
                  record.subject.kind, record.subject.key, run, wall_clock(), dumped(Json(record.depends_on)),
                  dumped(Json(record.values)), record.summary, record.plot)
                .exec();
            record.id = database.getLastInsertRowid();
            for (const auto& [name, array] : record.arrays) {
                query(database,
                      "INSERT INTO calibration_arrays VALUES (?1, ?2, ?3, ?4, ?5, checksum_of(?1, ?2, ?3, ?4, ?5))",
                      record.id, name, array.rows(), array.columns(), Blob{bytes_of(array)})
                    .exec();
            }
            add_checksums(database, checked::calibrations, fmt::format("calibration = {}", record.id));
        }
    });
}

}  // namespace lightbench::store
