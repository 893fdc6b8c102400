#include "daemon/store/run_writer.hpp"

#include <fmt/format.h>

#include "daemon/store/checksums.hpp"

namespace lightbench::store {

RunWriter::RunWriter(Store& store, RunId run, const std::map<std::string, SensorFormat>& cameras)
    : store_(store), run_(run) {
    store.transact([&](SQLite::Database& database) {
        for (const auto& [name, format] : cameras) {
            query(database, "INSERT OR IGNORE INTO cameras VALUES (?, ?, 0, ?, ?, ?, ?, ?, ?, ?, NULL)", run, name,
                  format.shape.rows, format.shape.columns, name_of(format.mosaic), format.bits, format.pitch.si(),
                  format.top, format.left)
                .exec();
        }
        add_checksums(database, checked::cameras, fmt::format("run = {}", run));
        checksum_ =
            database.execAndGet("SELECT checksum FROM run_records WHERE run = " + std::to_string(run)).getInt64();
    });
    store.reconcile_frames(run);
    Reader reader(store.folder());
    points_ = points_at_start_ = reader.run(run).points;
    for (const Column& column : reader.columns(run)) columns_stored_ = columns_.position(column) + 1;
    for (const CameraEntry& camera : reader.cameras(run)) {
        cameras_.emplace(camera.name, Camera{FrameArray(store.folder(), run, camera.name, camera.format), camera.frames,
                                             camera.frames});
    }
}

FrameEntry RunWriter::place_frame(const std::string& camera, Duration exposure) {
    return {.camera = camera, .position = cameras_.at(camera).placed++, .exposure = exposure};
}

void RunWriter::write_frame(FrameEntry& entry, const RawImage& pixels) const {
    const FrameArray& array = cameras_.at(entry.camera).array;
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
    for (const auto& [name, camera] : cameras_) camera.array.require_in_place(camera.committed);
}

void RunWriter::insert(SQLite::Database& database, std::span<const Point> points, std::uint64_t& checksum) const {
    SQLite::Statement row(database,
                          "INSERT INTO points VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
    std::int64_t number = points_;
    for (const Point& point : points) {
        std::uint64_t sum = 0;
        for (std::size_t column = 0; column < point.cells.size(); ++column)
            sum += store::checksum(number, column, point.cells[column]);
        checksum += sum;
        for (std::size_t start = 0; start == 0 || start < point.cells.size(); start += page_width) {
            row.reset();
            row.clearBindings();
            row.bind(1, run_);
            row.bind(2, static_cast<std::int64_t>(start / page_width));
            row.bind(3, number);
            for (std::size_t column = start; column < std::min(start + page_width, point.cells.size()); ++column) {
                const Cell& cell = point.cells[column];
                const int index = static_cast<int>(4 + column - start);
                if (const auto* value = std::get_if<double>(&cell)) row.bind(index, *value);
                if (const auto* text = std::get_if<std::string>(&cell)) row.bindNoCopy(index, *text);
            }
            if (start == 0) row.bind(4 + page_width, row_checksum(sum));
            row.exec();
        }
        for (const FrameEntry& frame : point.frames) {
            query(database, "INSERT INTO frames VALUES (?1, ?2, ?3, ?4, ?5, ?6, checksum_of(?1, ?2, ?3, ?4, ?5))", run_,
                  number, frame.camera, frame.position, frame.exposure.si(), frame.checksum)
                .exec();
        }
        for (const auto& [name, image] : point.images) {
            query(database, "INSERT INTO images VALUES (?1, ?2, ?3, ?4, ?5, ?6, checksum_of(?1, ?2, ?3, ?4, ?5, ?6))",
                  run_, number, name, image.rows(), image.columns(), Blob{bytes_of(image)})
                .exec();
        }
        ++number;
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
        cameras_.at(camera).array.prepare_length(positions.back() + 1);
        cameras_.at(camera).array.sync(positions);
    }

    const std::vector<Column> new_columns = columns_.from(columns_stored_);
    const std::int64_t total = points_ + std::ssize(points);
    std::uint64_t checksum = checksum_;
    store_.transact([&](SQLite::Database& database) {
        for (std::size_t position = columns_stored_; const Column& column : new_columns) {
            query(database, "INSERT INTO columns VALUES (?1, ?2, ?3, ?4, ?5, ?6, checksum_of(?1, ?2, ?3, ?4, ?5, ?6))",
                  run_, position / page_width, position % page_width, column.name, name_of(column.role),
                  si_unit(column.dimension))
                .exec();
            ++position;
        }
        insert(database, points, checksum);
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
    columns_stored_ += new_columns.size();
    checksum_ = checksum;
    points_ = total;

    for (const auto& [camera, positions] : new_frames) {
        cameras_.at(camera).committed = positions.back() + 1;
        cameras_.at(camera).array.publish_length();
    }
    return total;
}

}  // namespace lightbench::store
