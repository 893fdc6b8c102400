#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/array.hpp"
#include "common/array_axis.hpp"

/// What the store holds. docs/store.md has the format.
namespace lightbench::store {

using RunId = std::int64_t;
using Timestamp = double;  ///< Seconds since 1970, UTC.

Timestamp wall_clock();

enum class Status { queued, running, paused, interrupted, failed, aborted, completed };

std::string_view name_of(Status status);
Status parse_status(std::string_view name);

/// One entry of a sweep, and so one dimension of the run's grid.
struct SweepAxis {
    std::vector<std::string> names;  ///< The parameters that move together.
    std::int64_t size = 0;
};

struct Run {
    RunId id = 0;
    std::string name;
    std::string kind;  ///< "plan", "adaptive", "calibration", "import", "fit" or "reprocess".
    Status status = Status::queued;
    std::string cause;  ///< Why it stopped short, as `name_of(Cause)`.
    std::string message;
    std::int64_t planned_points = 0;  ///< 0 where that is not known ahead.
    std::int64_t points = 0;
    bool is_virtual = false;  ///< On the virtual bench, or with an ideal detector.
    Timestamp submitted = 0;
    Timestamp started = 0;
    Timestamp ended = 0;
    std::string software;
    std::string plan_path;
    std::string bench_path;
    std::map<std::string, std::string> bench;  ///< What identifies the bench: drivers, serial numbers, design.
    std::vector<SweepAxis> axes;               ///< Outermost first.
    std::vector<std::string> tags;
    RunId parent = 0;  ///< The run whose frames this one was computed from.
};

enum class Role {
    result,  ///< A read-back, reading or score.
    asked,   ///< What was requested of a parameter.
    /// About the point: "time"; "step", its flat index in the sweep's grid; "kind", which is "dark", "reference" or
    /// "calibration" unless the point is an ordinary one; "fault", why it has no scores; "retries"; and "scene".
    about,
};

std::string_view name_of(Role role);
Role parse_role(std::string_view name);

struct Column {
    std::string name;
    Role role = Role::result;
    Dimension dimension = Dimension::number;
    bool derived = false;                   ///< An analysis computed it, so `reprocess` does so again.
    std::shared_ptr<const ArrayAxis> axis;  ///< Set where each of its cells is an `Array`.
};

/// A spectrum or a trace, along its column's axis. NaN where a value is absent.
using Array = std::shared_ptr<const std::vector<double>>;
using Cell = std::variant<std::monostate, double, std::string, Array>;

/// Some of a run's points, by column.
struct Table {
    std::vector<std::int64_t> points;
    std::vector<Column> columns;
    std::vector<std::vector<Cell>> cells;  ///< [column][row]

    /// Null if the run has no such column.
    const std::vector<Cell>* find(std::string_view name, Role role = Role::result) const;
};

struct FrameEntry {
    std::int64_t point = 0;
    std::string camera;
    std::int64_t position = 0;  ///< In the camera's Zarr array.
    Duration exposure;
    std::uint64_t checksum = 0;  ///< XXH3 of the chunk file.
};

using NamedImages = std::vector<std::pair<std::string, Image>>;

/// A point on its way into the store.
struct Point {
    std::vector<Cell> cells;  ///< By column position; it may stop short.
    std::vector<FrameEntry> frames;
    NamedImages images;

    void put(std::size_t column, Cell cell) {
        if (column >= cells.size()) cells.resize(column + 1);
        cells[column] = std::move(cell);
    }
};

/// A line of the audit trail. Notes are events too, with the action "note".
struct Event {
    RunId run = 0;
    std::string actor;
    std::string action;
    std::string detail;
    Timestamp time = wall_clock();
};

}  // namespace lightbench::store
