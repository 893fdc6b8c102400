#include "daemon/store/run_writer.hpp"

#include <fmt/format.h>

#include "daemon/store/checksums.hpp"
#include "daemon/store/point_rows.hpp"

namespace lightbench::store {
namespace {

void insert_column(SQLite::Database& database, RunId run, std::size_t position, const Column& column) {
    auto row = query(database,
                     "INSERT INTO columns VALUES (?1, ?2, ?3, ?4, ?5, ?6, "
                     "checksum_of(?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10), ?7, ?8, ?9, ?10)",
                     run, position / page_width, position % page_width, column.name, name_of(column.role),
                     si_unit(column.dimension), column.derived);
    if (column.axis) {
        detail::bind_one(row, 8, column.axis->name);
        detail::bind_one(row, 9, si_unit(column.axis->dimension));
        detail::bind_one(row, 10, Blob{bytes_of(column.axis->values)});
    }
    row.exec();
}

void insert_cameras(SQLite::Database& database, RunId run, const std::map<std::string, SensorFormat>& cameras) {
    for (const auto& [name, format] : cameras) {
        query(database, "INSERT OR IGNORE INTO cameras VALUES (?, ?, 0, ?, ?, ?, ?, ?, ?, ?, NULL, iif(?, ?, NULL))",
              run, name, format.shape.rows, format.shape.columns, name_of(format.mosaic), format.bits,
              format.pitch.si(), format.top, format.left, format.floats.has_value(),
              si_unit(format.floats.value_or(Dimension::number)))
            .exec();
    }
    add_checksums(database, checked::cameras, fmt::format("run = {}", run));
}

/// The point's array in this column, or null. A cell that does not suit its column is refused.
Array array_in(const Point& point, std::size_t position, const Column& column) {
    if (position >= point.cells.size() || point.cells[position] == Cell()) return nullptr;
    const auto* array = std::get_if<Array>(&point.cells[position]);
    if (array != nullptr && *array && (*array)->size() == column.axis->values.size()) return *array;
    throw Error(Cause::bad_input, fmt::format("{} must have {} values, one for each {}", column.name,
                                              column.axis->values.size(), column.axis->name));
}

void insert_pictures(SQLite::Database& database, RunId run, std::int64_t first, std::span<const Point> points) {
    for (std::int64_t number = first; const Point& point : points) {
        for (const FrameEntry& frame : point.frames) {
            query(database, "INSERT INTO frames VALUES (?1, ?2, ?3, ?4, ?5, ?6, checksum_of(?1, ?2, ?3, ?4, ?5))", run,
                  number, frame.camera, frame.position, frame.exposure.si(), frame.checksum)
                .exec();
        }
        for (const auto& [name, image] : point.images) {
            query(database, "INSERT INTO images VALUES (?1, ?2, ?3, ?4, ?5, ?6, checksum_of(?1, ?2, ?3, ?4, ?5, ?6))",
                  run, number, name, image.rows(), image.columns(), Blob{bytes_of(image)})
                .exec();
        }
        ++number;
    }
}

}  // namespace

RunWriter::RunWriter(Store& store, RunId run, const std::map<std::string, SensorFormat>& cameras)
    : store_(store), run_(run) {
    store.transact([&](SQLite::Database& database) {
        insert_cameras(database, run, cameras);
        checksum_ =
            database.execAndGet("SELECT checksum FROM run_records WHERE run = " + std::to_string(run)).getInt64();
    });
    store.reconcile_frames(run);
    Reader reader(store.folder());
    points_ = points_at_start_ = reader.run(run).points;
    for (const Column& column : reader.columns(run)) {
        columns_stored_ = columns_.position(column) + 1;
        if (column.axis) array_files_.emplace_back(store.folder(), run, column);
    }
    for (const CameraEntry& camera : reader.cameras(run)) {
        cameras_.emplace(camera.name, Camera{FrameArray(store.folder(), run, camera.name, camera.format), camera.frames,
                                             camera.frames});
    }
}

void RunWriter::add_camera(const std::string& name, const SensorFormat& format) {
    if (const std::lock_guard lock(cameras_mutex_); cameras_.contains(name)) return;
    store_.transact([&](SQLite::Database& database) { insert_cameras(database, run_, {{name, format}}); });
    const FrameArray array(store_.folder(), run_, name, format);
    array.reconcile(0);
    const std::lock_guard lock(cameras_mutex_);
    cameras_.emplace(name, Camera{array});
}

const RunWriter::Camera& RunWriter::camera_named(const std::string& name) const {
    const std::lock_guard lock(cameras_mutex_);
    return cameras_.at(name);
}

RunWriter::Camera& RunWriter::camera_named(const std::string& name) {
    const std::lock_guard lock(cameras_mutex_);
    return cameras_.at(name);
}

FrameEntry RunWriter::place_frame(const std::string& camera, Duration exposure) {
    return {.camera = camera, .position = camera_named(camera).placed++, .exposure = exposure};
}

void RunWriter::write_frame(FrameEntry& entry, const Pixels& pixels) const {
    const FrameArray& array = camera_named(entry.camera).array;
    try {
        entry.checksum = array.write(entry.position, pixels);
    } catch (const Error&) {
        // These name the cause, where the system only says that a file is missing.
        store_.require_in_place();
        array.require_in_place(0);
        throw;
    }
}

void RunWriter::require_in_place() const {
    store_.require_in_place();
    for (const ColumnFile& file : array_files_) file.require_in_place(points_);
    // The loop takes the lock too, so the disk is not read under it.
    std::vector<const Camera*> cameras;
    {
        const std::lock_guard lock(cameras_mutex_);
        for (const auto& [name, camera] : cameras_) cameras.push_back(&camera);
    }
    for (const Camera* camera : cameras) camera->array.require_in_place(camera->committed);
}

void RunWriter::write_arrays(std::span<const Column> columns, std::span<const Point> points) const {
    for (std::size_t position = 0; position < columns.size(); ++position) {
        const Column& column = columns[position];
        if (!column.axis) continue;
        std::vector<Array> arrays;
        for (const Point& point : points) arrays.push_back(array_in(point, position, column));
        const ColumnFile file(store_.folder(), run_, column);
        if (position >= columns_stored_) file.create(points_);
        file.write(points_, arrays);
    }
}

std::int64_t RunWriter::commit(std::span<const Point> points) {
    require_in_place();
    try {
        return append(points);
    } catch (const Error&) {
        require_in_place();
        throw;
    }
}

std::int64_t RunWriter::append(std::span<const Point> points) {
    std::map<std::string, std::vector<std::int64_t>> new_frames;
    for (const Point& point : points) {
        for (const FrameEntry& frame : point.frames) new_frames[frame.camera].push_back(frame.position);
    }
    for (const auto& [camera, positions] : new_frames) {
        camera_named(camera).array.prepare_length(positions.back() + 1);
        camera_named(camera).array.sync(positions);
    }

    const std::vector<Column> columns = columns_.from(0);
    write_arrays(columns, points);
    const std::int64_t total = points_ + std::ssize(points);
    std::uint64_t checksum = checksum_;
    store_.transact([&](SQLite::Database& database) {
        for (std::size_t position = columns_stored_; position < columns.size(); ++position)
            insert_column(database, run_, position, columns[position]);
        checksum += insert_cells(database, run_, points_, columns, points);
        insert_pictures(database, run_, points_, points);
        for (const auto& [camera, positions] : new_frames) {
            query(database, "UPDATE cameras SET frames = ? WHERE run = ? AND camera = ?", positions.back() + 1, run_,
                  camera)
                .exec();
        }
        // The count is the first term of the record's checksum, so the others need not be read again.
        query(database,
              "UPDATE run_records SET points = ?1, checksum = ?2, "
              "row_checksum = (row_checksum - checksum_of(points) + checksum_of(?1)) & 0xFFFFFFFF WHERE run = ?3",
              total, checksum, run_)
            .exec();
    });
    for (; columns_stored_ < columns.size(); ++columns_stored_) {
        if (columns[columns_stored_].axis) array_files_.emplace_back(store_.folder(), run_, columns[columns_stored_]);
    }
    checksum_ = checksum;
    points_ = total;

    for (const auto& [camera, positions] : new_frames) {
        camera_named(camera).committed = positions.back() + 1;
        camera_named(camera).array.publish_length();
    }
    for (const ColumnFile& file : array_files_) file.publish_length(total);
    return total;
}

}  // namespace lightbench::store
