#include <fcntl.h>
#include <fmt/format.h>
#include <sqlite3.h>
#include <unistd.h>

#include "common/overwrite.hpp"
#include "daemon/store/checksums.hpp"
#include "daemon/store/damage.hpp"
#include "daemon/store/database.hpp"

namespace lightbench::store {
namespace {

namespace fs = std::filesystem;

/// SQLite takes paths of 512 bytes, and needs 8 of them for the name of its journal.
constexpr std::size_t longest_path = 504;

/// SQLite reads a database in WAL mode through two files beside it, which it cannot make in a read-only folder.
enum class Log { shared, absent, without_index };

Log log_of(const fs::path& file) {
    const auto is_there = [&](const char* ending) { return ::access((file.string() + ending).c_str(), F_OK) == 0; };
    if (::access(file.parent_path().c_str(), W_OK) == 0 && ::access(file.c_str(), W_OK) == 0) return Log::shared;
    if (!is_there("-wal")) return Log::absent;
    return is_there("-shm") ? Log::shared : Log::without_index;
}

std::string uri_of(const fs::path& file, std::string_view options) {
    std::string uri = "file:";
    for (const char letter : file.string())
        uri += letter == '%' || letter == '?' || letter == '#' ? fmt::format("%{:02X}", +letter) : std::string{letter};
    return uri.append(options);
}

fs::path database_file(const fs::path& folder) {
    fs::path file = link_target(database_path(folder));
    if (const std::size_t length = file.native().size(); length > longest_path) {
        throw Error(Cause::bad_input,
                    fmt::format("the path of the store's database is too long: it has {} bytes, and SQLite takes {}",
                                length, longest_path),
                    "Choose a folder with a shorter path");
    }
    return file;
}

std::unique_ptr<SQLite::Database> open(const fs::path& folder, const std::string& uri, int flags) {
    return guarded(folder, [&] {
        auto database =
            std::make_unique<SQLite::Database>(uri, flags | SQLite::OPEN_URI | SQLite::OPEN_NOMUTEX, busy_timeout_ms);
        define_checksum_function(*database);
        return database;
    });
}

}  // namespace

std::unique_ptr<SQLite::Database> open_for_writing(const fs::path& folder) {
    return open(folder, uri_of(database_file(folder), ""), SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE);
}

std::unique_ptr<SQLite::Database> open_for_reading(const fs::path& folder) {
    const fs::path file = database_file(folder);
    if (::access(file.c_str(), F_OK) != 0 && errno == ENOENT) throw store_has_gone(folder);
    const Log log = log_of(file);
    const char* options = log == Log::absent ? "?immutable=1" : log == Log::without_index ? "?vfs=unix-none" : "";
    auto database = open(folder, uri_of(file, options), SQLite::OPEN_READONLY);
    // With the database to itself, SQLite keeps the log's index in memory.
    if (log == Log::without_index) guarded(folder, [&] { database->exec("PRAGMA locking_mode = EXCLUSIVE"); });
    // SQLite refuses the whole of a file that is cut short, unless it is told to trust the schema.
    if (!Faults().attempt([&] { guarded(folder, [&] { database->exec("PRAGMA user_version"); }); }))
        guarded(folder, [&] { database->exec("PRAGMA writable_schema = ON"); });
    return database;
}

Error store_has_gone(const fs::path& folder) {
    return {Cause::storage,
            "the data folder " + folder.string() + ", or its database, has been deleted, moved or replaced",
            "Restart the daemon, and start a new run"};
}

void throw_storage_error(const SQLite::Exception& error, const fs::path& folder) {
    const Place place{database_path(folder).string()};
    const int code = error.getErrorCode();
    if (code == SQLITE_CORRUPT || error.getExtendedErrorCode() == SQLITE_IOERR_READ)
        throw Damaged("the database", std::string("it is damaged (") + error.what() + ")", Damaged::Extent::part,
                      place);
    if (code == SQLITE_NOTADB)
        throw Error(Cause::storage, "it is damaged (its header is lost)", "Restore it from a backup", place);
    if (code == SQLITE_BUSY) {
        throw Error(Cause::storage, "another program has kept the database locked",
                    "Close it, or have it open the file read-only; then try again", place);
    }
    std::error_code ignored;
    // A full disk can also show as an I/O error, when the shared-memory file grows.
    if (code == SQLITE_FULL || fs::space(folder, ignored).available < (64 << 10))
        throw Error(Cause::storage, "the disk is full", "Make room, then try again", place);
    throw Error(Cause::storage, error.what(),
                "Check the disk and the folder's permissions, then run 'lightbench verify'", place);
}

}  // namespace lightbench::store
