#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>

#include "calibration/record.hpp"
#include "common/files.hpp"
#include "daemon/store/annotations.hpp"
#include "daemon/store/column_file.hpp"
#include "daemon/store/frame_array.hpp"

namespace SQLite {
class Database;
}

namespace lightbench::store {

/// A run must match all that is given. In a pattern, * stands for any text and ? for one character, and A to Z match in
/// either case.
struct Search {
    std::string text;  ///< A pattern for any part of the name, a tag, a note or a field's value.
    std::string tag;
    std::string status;
    std::int64_t newest = 0;  ///< At most this many.
    std::string name;         ///< A pattern for the whole name.
    Fields fields;            ///< Patterns for their whole values. A run that lacks a field has an empty one.
    Timestamp since = 0;      ///< When it was submitted. 0 is no limit.
    Timestamp before = 0;
};

struct CalibrationEntry {
    calibration::Record record;  ///< Without its arrays.
    RunId run = 0;
    Timestamp time = 0;
    /// It then has no values, and `with_arrays` refuses it. It is listed so that no older record takes its place
    /// unseen.
    bool is_damaged = false;
};

struct CameraEntry {
    std::string name;
    SensorFormat format;
    std::int64_t frames = 0;
};

/// What a table has in the cells of a column of arrays.
enum class Arrays {
    left_out,   ///< Nothing.
    read,       ///< The arrays. `points_within` says how many points to ask for at a time.
    checksums,  ///< Where a point has an array, the number that `ColumnFile::read` needs.
};

struct CheckedTable;

/// A read-only connection, for one thread. It never holds up a run. Whatever it returns has matched its checksum, and
/// the rest is refused as `Damaged`.
class Reader {
public:
    explicit Reader(const std::filesystem::path& folder);
    ~Reader();

    const std::filesystem::path& folder() const { return folder_; }
    SQLite::Database& database() { return *database_; }
    /// Whether it was opened through a stand-in for a read-only folder, where no run can be going on.
    bool is_read_only() const { return is_read_only_; }

    Run run(RunId id);
    std::optional<Run> find_run(RunId id);
    /// Oldest first. One whose record is damaged is listed as failed.
    std::vector<Run> runs(const Search& search = {});
    Fields fields(RunId run);
    Rejections rejections(RunId run);
    std::vector<Column> columns(RunId run);
    /// Refuses a name that is not of a column of arrays.
    Column array_column(RunId run, const std::string& name);
    /// Those of the points from `first` to before `end`, each null where the point has none.
    std::vector<Array> arrays(RunId run, const Column& column, std::int64_t first, std::int64_t end);
    /// The points from `first` to before `end` whose number is a multiple of `stride`.
    Table points(RunId run, std::int64_t first, std::int64_t end, std::int64_t stride = 1,
                 Arrays arrays = Arrays::left_out);
    /// The points that have a number or a text in this column, from `first` on.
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
    /// Those that any point has, in the order in which they first occur.
    std::vector<std::pair<std::string, Shape>> image_shapes(RunId run);
    void check_images(RunId run, std::int64_t first, std::int64_t end);

    /// The run's own copy of its plan and bench, and of all that they name, with the listings of their folders.
    FileSet files(RunId run);
    /// Empty if the run has none of that name.
    std::string kept_file(RunId run, const std::string& path);
    /// Empty for a run that has no plan file.
    std::string plan_text(const Run& run) { return kept_file(run.id, run.plan_path); }
    /// Oldest first; of every run and of none if `run` is 0. At most the `newest`.
    std::vector<Event> events(RunId run, std::int64_t newest = 1000);

    /// Oldest first: all, or those that a run used.
    std::vector<CalibrationEntry> calibrations(RunId used_by = 0);
    std::shared_ptr<const calibration::Record> with_arrays(calibration::Record record);

private:
    /// The `row_checksum` of each point of a table. Points that were stored in format 1 may have none.
    using PointChecksums = std::vector<std::optional<std::int64_t>>;

    /// SQL that is true of a row unless it contradicts its checksum.
    std::string soundness_in(const CheckedTable& table) const;
    /// Those that meet the SQL `condition`, in which ?1 is the run.
    std::vector<Event> events_where(const std::string& condition, RunId run, std::int64_t newest);
    std::string select_runs() const;
    Table unchecked_points(RunId run, std::int64_t first, std::int64_t end, std::int64_t stride,
                           PointChecksums& checksums);
    void check_whole_run(RunId run);

    bool is_read_only_;
    std::filesystem::path folder_;
    std::unique_ptr<SQLite::Database> database_;
    int format_;
    std::map<RunId, bool> matches_run_checksum_;
};

}  // namespace lightbench::store
