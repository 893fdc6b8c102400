#pragma once

#include <functional>
#include <mutex>

#include "daemon/store/reader.hpp"

namespace lightbench::store {

/// The one connection that writes. Thread-safe; every call is durable when it returns.
class Store {
public:
    /// Makes or migrates the store. Runs that were going on when their daemon died become `interrupted`.
    /// A read-only folder, or a database that is too damaged to write to, is left as it is, and every write is refused.
    explicit Store(const std::filesystem::path& folder);
    ~Store();

    /// Folds the log into the database file, so that a copy of that file alone is whole. Later calls block for ever.
    void close();

    const std::filesystem::path& folder() const { return folder_; }
    static std::string_view software();

    RunId create_run(const Run& run, const FileSet::Contents& files, const std::vector<std::int64_t>& calibrations);
    /// It draws on a reserve of disk space, so that a full disk can be recorded.
    void set_status(RunId run, Status status, const std::optional<Error>& why = {});
    /// Makes the run's files hold its committed frames and arrays, and no others. It fails if any of them is lost.
    void reconcile_frames(RunId run);
    void set_tag(RunId run, const std::string& tag, bool present);
    void remove(RunId run);
    void log(const Event& event);
    /// For a command that a full disk must not hold up.
    bool log_if_possible(const Event& event) noexcept;
    /// Stores them all or none, and gives each its id.
    void add_calibrations(std::span<calibration::Record> records, RunId run);

    /// Refuses a database that has been deleted, moved or replaced since it was opened. SQLite would go on writing to
    /// it.
    void require_in_place() const;
    void transact(const std::function<void(SQLite::Database&)>& action);

private:
    void open();
    void interrupt_runs_cut_short();

    std::filesystem::path folder_;
    /// The database and its log, each with its device and inode.
    std::map<std::string, std::pair<std::uint64_t, std::uint64_t>> open_files_;
    std::optional<Error> refusal_;  ///< Why nothing can be written.
    std::mutex mutex_;
    std::unique_ptr<SQLite::Database> database_;
};

}  // namespace lightbench::store
