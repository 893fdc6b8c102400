#include "daemon/store/store.hpp"

#include <fcntl.h>

#include <nlohmann/json.hpp>

#include "common/descriptor.hpp"
#include "common/json.hpp"
#include "daemon/store/database.hpp"

namespace lightbench::store {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr off_t reserve_size = 256 << 10;
/// SQLite takes no row of 10^9 bytes.
constexpr std::size_t largest_kept_file = 999'000'000;

fs::path reserve_path(const fs::path& folder) { return folder / "reserve"; }

void add_event(SQLite::Database& database, const Event& event) {
    query(database, "INSERT INTO events (time, run, actor, action, detail) VALUES (?, nullif(?, 0), ?, ?, ?)",
          event.time, event.run, event.actor, event.action, event.detail)
        .exec();
}

/// For what must be possible on a full disk: recording that, and making room.
void transact_on_reserve(Store& store, const std::function<void(SQLite::Database&)>& action) {
    try {
        store.transact(action);
    } catch (const Error&) {
        if (!fs::remove(reserve_path(store.folder()))) throw;
        store.transact(action);
    }
}

}  // namespace

Store::Store(const fs::path& folder) : folder_(fs::absolute(folder)) {
    guarded(folder_, [&] {
        database_ = std::make_unique<SQLite::Database>(
            database_path(folder_).string(), SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE | SQLite::OPEN_NOMUTEX,
            busy_timeout_ms);
        // Where it cannot change the mode, SQLite answers with the old one.
        if (database_->execAndGet("PRAGMA journal_mode = WAL").getString() != "wal")
            throw Error(Cause::storage, "SQLite cannot keep its log here", "Use a local disk", {folder_.string()});
        // A long read lets the log grow, and without a limit it would keep that size.
        database_->exec("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA journal_size_limit = 67108864");
        migrate(*database_);
    });
    const std::vector<Run> cut_short = Reader(folder_).runs({.status = "running"});
    // A full disk may be why they were.
    if (!cut_short.empty()) fs::remove(reserve_path(folder_));
    for (const Run& run : cut_short) {
        reconcile_frames(run.id);
        set_status(run.id, Status::interrupted, Error(Cause::cancelled, "the daemon died during the run"));
    }
}

Store::~Store() = default;

void Store::close() {
    mutex_.lock();
    database_.reset();
}

std::string_view Store::software() { return "lightbench " LIGHTBENCH_VERSION; }

void Store::transact(const std::function<void(SQLite::Database&)>& action) {
    const std::lock_guard lock(mutex_);
    guarded(folder_, [&] {
        // Immediate, so that a user's own writing connection makes us wait rather than fail.
        SQLite::Transaction transaction(*database_, SQLite::TransactionBehavior::IMMEDIATE);
        action(*database_);
        transaction.commit();
    });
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
        // Frames that outlived their database are still somebody's data.
        while (fs::exists(frames_folder(folder_, id))) ++id;
        query(database,
              "INSERT INTO run_records (run, name, kind, status, planned_points, virtual, submitted, software, "
              "plan_path, bench_path, bench, axes, parent) "
              "VALUES (?, ?, ?, 'queued', ?, ?, ?, ?, ?, ?, ?, ?, nullif(?, 0))",
              id, run.name, run.kind, run.planned_points, run.is_virtual, wall_clock(), software(), run.plan_path,
              run.bench_path, dumped(Json(run.bench)), dumped(axes), run.parent)
            .exec();
        for (const auto& [path, bytes] : files) {
            const std::string key = content_key(bytes);
            query(database, "INSERT OR IGNORE INTO contents VALUES (?, ?)", key, Blob{bytes}).exec();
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
    status == Status::running ? transact(update) : transact_on_reserve(*this, update);
}

void Store::reconcile_frames(RunId run) {
    for (const CameraEntry& camera : Reader(folder_).cameras(run)) {
        FrameArray(folder_, run, camera.name, camera.format).reconcile(camera.frames);
    }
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
    transact_on_reserve(*this, [&](SQLite::Database& database) {
        query(database, "DELETE FROM points WHERE run = ?", run).exec();
        query(database, "DELETE FROM run_records WHERE run = ?", run).exec();
        database.exec("DELETE FROM contents WHERE key NOT IN (SELECT key FROM files)");
    });
    fs::remove_all(frames_folder(folder_, run));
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
            query(database, "INSERT INTO calibrations VALUES (NULL, ?, ?, nullif(?, 0), ?, ?, ?, ?, ?)",
                  record.subject.kind, record.subject.key, run, wall_clock(), dumped(Json(record.depends_on)),
                  dumped(Json(record.values)), record.summary, record.plot)
                .exec();
            record.id = database.getLastInsertRowid();
            for (const auto& [name, array] : record.arrays) {
                query(database, "INSERT INTO calibration_arrays VALUES (?, ?, ?, ?, ?)", record.id, name, array.rows(),
                      array.columns(), Blob{bytes_of(array)})
                    .exec();
            }
        }
    });
}

}  // namespace lightbench::store
