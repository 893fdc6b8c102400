#pragma once

#include <mutex>

#include "daemon/store/columns.hpp"
#include "daemon/store/store.hpp"

namespace lightbench::store {

/// Appends points to a run, after those that it has.
class RunWriter {
public:
    /// `cameras` are those whose frames it will take.
    RunWriter(Store& store, RunId run, const std::map<std::string, SensorFormat>& cameras);

    /// Adds one while no point is on its way to the store. It does nothing for a name that the run has.
    void add_camera(const std::string& name, const SensorFormat& format);

    RunId run() const { return run_; }
    std::int64_t points_at_start() const { return points_at_start_; }

    /// Those that are added to it are stored with the next points.
    Columns& columns() { return columns_; }
    /// Takes the next place in the camera's array. Call it in the order of the points, from one thread.
    FrameEntry place_frame(const std::string& camera, Duration exposure);
    /// Compresses and writes the frame, and fills in its checksum. Thread-safe.
    void write_frame(FrameEntry& entry, const Pixels& pixels) const;
    /// Syncs the points' frames and arrays, commits their rows, and only then shows them to stock tools. From one
    /// thread. Returns the number of points that the run now has.
    std::int64_t commit(std::span<const Point> points);
    /// Refuses a store, frames or arrays that have been deleted or moved. From the thread that commits.
    void require_in_place() const;

private:
    struct Camera {
        FrameArray array;
        std::int64_t placed = 0;
        std::int64_t committed = 0;
    };

    const Camera& camera_named(const std::string& name) const;
    Camera& camera_named(const std::string& name);
    std::int64_t append(std::span<const Point> points);
    void write_arrays(std::span<const Column> columns, std::span<const Point> points) const;

    Store& store_;
    RunId run_;
    std::int64_t points_at_start_;
    std::int64_t points_;
    std::uint64_t checksum_ = 0;
    mutable std::mutex cameras_mutex_;  ///< Guards the map, and not its entries.
    std::map<std::string, Camera> cameras_;

    Columns columns_;
    std::size_t columns_stored_ = 0;
    std::vector<ColumnFile> array_files_;  ///< Of the columns that are stored.
};

}  // namespace lightbench::store
