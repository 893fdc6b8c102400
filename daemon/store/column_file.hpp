#pragma once

#include <filesystem>
#include <span>

#include "common/descriptor.hpp"
#include "daemon/store/records.hpp"

namespace lightbench::store {

std::filesystem::path arrays_folder(const std::filesystem::path& store, RunId run);
/// A column's name, as part of a file's name.
std::string escaped_name(std::string_view column);

/// The arrays of one column in one run: a NumPy file of float64 `[point, value]`, with NaN where a point has none.
/// The point's row in the database holds the array's checksum in its place.
class ColumnFile {
public:
    ColumnFile(const std::filesystem::path& store, RunId run, const Column& column);

    const std::filesystem::path& path() const { return path_; }

    /// Makes it anew, for a run that has this many points without an array.
    void create(std::int64_t points) const;
    /// Writes a row for each, from the point `first` on, and syncs them. A null array is a row of NaN.
    void write(std::int64_t first, std::span<const Array> arrays) const;
    /// Writes rows of NaN for the points from `first` to before `end`.
    void blank(std::int64_t first, std::int64_t end) const;
    /// Shows this many rows to NumPy. It follows the commit, and needs no room on the disk.
    void publish_length(std::int64_t points) const;
    /// Makes it hold exactly this many rows, durably.
    void reconcile(std::int64_t points) const;
    /// Refuses a file that has been deleted or cut short.
    void require_in_place(std::int64_t points) const;
    /// Whether NumPy sees this many rows.
    bool shows(std::int64_t points) const;

    /// `checksum` is the point's cell in the database, and an empty one gives null. Refuses a row that is missing or
    /// has changed.
    Array read(std::int64_t point, const Cell& checksum);

private:
    std::string header(std::int64_t points) const;
    off_t offset_of(std::int64_t point) const;

    std::filesystem::path path_;
    RunId run_;
    std::string name_;
    std::size_t length_;
    Descriptor reading_;
};

/// How many points of a run to hold at a time, for their arrays to fit in so many bytes. At least 1, at most `most`.
std::int64_t points_within(std::size_t bytes, std::span<const Column> columns, std::int64_t most);

}  // namespace lightbench::store
