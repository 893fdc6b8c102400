#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "calibration/record.hpp"
#include "common/files.hpp"
#include "daemon/store/frame_array.hpp"

namespace SQLite {
class Database;
}

namespace lightbench::store {

/// Empty fields match every run.
struct Search {
    std::string text;  ///< In the name, a tag or a note. A to Z match in either case.
    std::string tag;
    std::string status;
    std::int64_t newest = 0;  ///< At most this many.
};

struct CalibrationEntry {
    calibration::Record record;  ///< Without its arrays.
    RunId run = 0;
    Timestamp time = 0;
};

struct CameraEntry {
    std::string name;
    SensorFormat format;
    std::int64_t frames = 0;
};

/// A read-only connection, for one thread. It never holds up a run.
class Reader {
public:
    explicit Reader(std::filesystem::path folder);
    ~Reader();

    const std::filesystem::path& folder() const { return folder_; }
    SQLite::Database& database() { return *database_; }

    Run run(RunId id);
    /// Oldest first.
    std::vector<Run> runs(const Search& search = {});
    std::vector<Column> columns(RunId run);
    /// The points from `first` to before `end` whose number is a multiple of `stride`.
    Table points(RunId run, std::int64_t first, std::int64_t end, std::int64_t stride = 1);
    /// The points that have a value in this column, from `first` on.
    std::vector<std::pair<std::int64_t, Cell>> cells(RunId run, std::string_view name, Role role,
                                                     std::int64_t first = 0);

    std::vector<CameraEntry> cameras(RunId run);
    std::vector<FrameEntry> frame_entries(RunId run, std::int64_t first, std::int64_t end);
    std::vector<Frame> frames(RunId run, std::int64_t point, const std::string& camera);
    std::int64_t most_frames_a_point(RunId run, const std::string& camera);
    /// Of the points before `end`.
    std::optional<std::int64_t> newest_with_images(RunId run, std::int64_t end);
    /// The comparison's images, on the object's grid.
    NamedImages images(RunId run, std::int64_t point);

    /// The run's own copy of its plan and bench, and of all that they name.
    FileSet files(RunId run);
    /// Empty for a run that has no plan file.
    std::string plan_text(const Run& run);
    /// Oldest first; of every run and of none if `run` is 0. At most the `newest`.
    std::vector<Event> events(RunId run, std::int64_t newest = 1000);

    /// Oldest first: all, or those that a run used.
    std::vector<CalibrationEntry> calibrations(RunId used_by = 0);
    std::shared_ptr<const calibration::Record> with_arrays(calibration::Record record);

private:
    std::filesystem::path folder_;
    std::unique_ptr<SQLite::Database> database_;
};

}  // namespace lightbench::store
