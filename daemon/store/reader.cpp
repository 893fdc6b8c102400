#include "daemon/store/reader.hpp"

#include <fmt/format.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "daemon/store/database.hpp"

namespace lightbench::store {
namespace {

using Json = nlohmann::json;
using Row = SQLite::Statement;

const std::string select_runs = R"sql(
    SELECT run, name, kind, status, cause, message, planned_points, points, virtual, submitted, started, ended, software,
           plan_path, bench_path, bench, axes, parent, (SELECT json_group_array(tag) FROM tags WHERE run = r.run)
    FROM run_records r )sql";

template <class Convert, class... Arguments>
auto collect(Reader& reader, Convert convert, const std::string& sql, const Arguments&... arguments) {
    return guarded(reader.folder(), [&] {
        Row row = query(reader.database(), sql, arguments...);
        std::vector<decltype(convert(row))> result;
        while (row.executeStep()) result.push_back(convert(row));
        return result;
    });
}

std::string text(const Row& row, int index) { return row.getColumn(index).getString(); }
std::int64_t integer(const Row& row, int index) { return row.getColumn(index).getInt64(); }
std::int64_t first_integer(const Row& row) { return integer(row, 0); }
int small(const Row& row, int index) { return row.getColumn(index).getInt(); }
double real(const Row& row, int index) { return row.getColumn(index).getDouble(); }

Run to_run(const Row& row) {
    Run run{integer(row, 0),      text(row, 1),  text(row, 2),    parse_status(text(row, 3)),
            text(row, 4),         text(row, 5),  integer(row, 6), integer(row, 7),
            integer(row, 8) != 0, real(row, 9),  real(row, 10),   real(row, 11),
            text(row, 12),        text(row, 13), text(row, 14)};
    Json::parse(text(row, 15)).get_to(run.bench);
    for (const Json& axis : Json::parse(text(row, 16))) run.axes.push_back({axis.at("names"), axis.at("size")});
    run.parent = integer(row, 17);
    Json::parse(text(row, 18)).get_to(run.tags);
    return run;
}

Cell to_cell(const SQLite::Column& column) {
    const int type = column.getType();
    if (type == SQLite::Null) return {};
    if (type == SQLite::TEXT) return column.getString();
    return column.getDouble();
}

/// From the columns name, rows, columns, data.
std::pair<std::string, Image> to_named_image(const Row& row) {
    const Shape shape{small(row, 1), small(row, 2)};
    const SQLite::Column data = row.getColumn(3);
    if (static_cast<std::size_t>(data.getBytes()) != shape.size() * sizeof(float)) {
        throw Error(Cause::storage, "a stored image has the wrong length", "Run 'lightbench verify'");
    }
    Image image(shape);
    if (!image.empty()) std::memcpy(image.data(), data.getBlob(), image.values().size_bytes());
    return {text(row, 0), std::move(image)};
}

}  // namespace

Reader::Reader(std::filesystem::path folder) : folder_(std::move(folder)) {
    database_ = guarded(folder_, [&] {
        return std::make_unique<SQLite::Database>(database_path(folder_).string(),
                                                  SQLite::OPEN_READONLY | SQLite::OPEN_NOMUTEX, busy_timeout_ms);
    });
}

Reader::~Reader() = default;

Run Reader::run(RunId id) {
    auto found = collect(*this, to_run, select_runs + "WHERE run = ?", id);
    if (found.empty())
        throw Error(Cause::not_found, fmt::format("there is no run {}", id), "'lightbench runs' lists them");
    return std::move(found.front());
}

std::vector<Run> Reader::runs(const Search& search) {
    if (!search.status.empty()) parse_status(search.status);
    auto found = collect(*this, to_run, select_runs + R"sql(
        WHERE (?1 = '' OR instr(lower(name), lower(?1))
               OR EXISTS (SELECT 1 FROM tags WHERE run = r.run AND instr(lower(tag), lower(?1)))
               OR EXISTS (SELECT 1 FROM events WHERE run = r.run AND action = 'note' AND instr(lower(detail), lower(?1))))
          AND (?2 = '' OR EXISTS (SELECT 1 FROM tags WHERE run = r.run AND tag = ?2))
          AND (?3 = '' OR status = ?3)
        ORDER BY run DESC LIMIT ?4)sql",
                         search.text, search.tag, search.status, search.newest > 0 ? search.newest : -1);
    std::ranges::reverse(found);
    return found;
}

std::vector<Column> Reader::columns(RunId run) {
    const auto to_column = [](const Row& row) {
        return Column{text(row, 0), parse_role(text(row, 1)), dimension_of(text(row, 2))};
    };
    return collect(*this, to_column, "SELECT name, role, unit FROM columns WHERE run = ? ORDER BY page, slot", run);
}

Table Reader::points(RunId run, std::int64_t first, std::int64_t end, std::int64_t stride) {
    return guarded(folder_, [&] {
        // An open statement keeps the reads below on one snapshot.
        Row snapshot = query(*database_, "SELECT 1 FROM run_records WHERE run = ?", run);
        snapshot.executeStep();
        Table table{.columns = columns(run)};
        table.cells.resize(table.columns.size());
        for (std::size_t start = 0; start < table.columns.size(); start += page_width) {
            const int width = static_cast<int>(std::min(page_width, table.columns.size() - start));
            std::string sql = "SELECT point";
            for (int slot = 0; slot < width; ++slot) sql += fmt::format(", v{}", slot);
            sql +=
                " FROM points WHERE run = ? AND page = ? AND point >= ? AND point < ? AND point % ? = 0 ORDER BY point";
            Row row = query(*database_, sql, run, start / page_width, first, end, stride);
            // Every point has a row in the first page, but only as many further pages as it needs.
            for (std::size_t index = 0; row.executeStep(); ++index) {
                const auto point = integer(row, 0);
                if (start == 0) table.points.push_back(point);
                while (index < table.points.size() && table.points[index] < point) ++index;
                for (int slot = 0; slot < width; ++slot) {
                    table.cells[start + slot].resize(index);
                    table.cells[start + slot].push_back(to_cell(row.getColumn(slot + 1)));
                }
            }
        }
        for (auto& column : table.cells) column.resize(table.points.size());
        return table;
    });
}

std::vector<std::pair<std::int64_t, Cell>> Reader::cells(RunId run, std::string_view name, Role role,
                                                         std::int64_t first) {
    return collect(
        *this, [](const Row& row) { return std::pair(integer(row, 0), to_cell(row.getColumn(1))); },
        "SELECT point, value FROM point_values WHERE run = ? AND name = ? AND role = ? AND point >= ? ORDER BY point",
        run, name, name_of(role), first);
}

std::vector<CameraEntry> Reader::cameras(RunId run) {
    const auto to_camera = [](const Row& row) {
        const SensorFormat format{{small(row, 2), small(row, 3)},
                                  parse_mosaic(text(row, 4)),
                                  small(row, 5),
                                  Length::from_si(real(row, 6)),
                                  small(row, 7),
                                  small(row, 8)};
        return CameraEntry{text(row, 0), format, integer(row, 1)};
    };
    return collect(
        *this, to_camera,
        R"(SELECT camera, frames, rows, columns, mosaic, bits, pitch, top, "left" FROM cameras WHERE run = ?)", run);
}

std::vector<FrameEntry> Reader::frame_entries(RunId run, std::int64_t first, std::int64_t end) {
    const auto to_entry = [](const Row& row) {
        return FrameEntry{integer(row, 0), text(row, 1), integer(row, 2), Duration::from_si(real(row, 3)),
                          static_cast<std::uint64_t>(integer(row, 4))};
    };
    return collect(*this, to_entry,
                   "SELECT point, camera, position, exposure, checksum FROM frames WHERE run = ? AND point >= ? AND "
                   "point < ? ORDER BY point, camera, position",
                   run, first, end);
}

std::vector<Frame> Reader::frames(RunId run, std::int64_t point, const std::string& camera) {
    std::vector<Frame> frames;
    for (const CameraEntry& stored : cameras(run)) {
        if (stored.name != camera) continue;
        const FrameArray array(folder_, run, camera, stored.format);
        for (const FrameEntry& entry : frame_entries(run, point, point + 1)) {
            if (entry.camera == camera)
                frames.push_back({std::make_shared<RawImage>(array.read(entry)), entry.exposure});
        }
    }
    return frames;
}

std::int64_t Reader::most_frames_a_point(RunId run, const std::string& camera) {
    return collect(*this, first_integer,
                   "SELECT max(n) FROM (SELECT count(*) n FROM frames WHERE run = ? AND camera = ? GROUP BY point)",
                   run, camera)
        .front();
}

std::optional<std::int64_t> Reader::newest_with_images(RunId run, std::int64_t end) {
    const auto found =
        collect(*this, first_integer,
                "SELECT point FROM images WHERE run = ? AND point < ? ORDER BY point DESC LIMIT 1", run, end);
    return found.empty() ? std::nullopt : std::optional(found.front());
}

NamedImages Reader::images(RunId run, std::int64_t point) {
    return collect(*this, to_named_image,
                   "SELECT name, rows, columns, data FROM images WHERE run = ? AND point = ? ORDER BY rowid", run,
                   point);
}

FileSet Reader::files(RunId run) {
    auto found = collect(
        *this, [](const Row& row) { return std::pair(text(row, 0), text(row, 1)); },
        "SELECT path, bytes FROM files JOIN contents USING (key) WHERE run = ?", run);
    return FileSet(FileSet::Contents(std::make_move_iterator(found.begin()), std::make_move_iterator(found.end())));
}

std::string Reader::plan_text(const Run& run) {
    const auto found = collect(
        *this, [](const Row& row) { return text(row, 0); },
        "SELECT bytes FROM files JOIN contents USING (key) WHERE run = ? AND path = ?", run.id, run.plan_path);
    return found.empty() ? "" : found.front();
}

std::vector<Event> Reader::events(RunId run, std::int64_t newest) {
    auto found = collect(
        *this,
        [](const Row& row) { return Event{integer(row, 0), text(row, 1), text(row, 2), text(row, 3), real(row, 4)}; },
        fmt::format("SELECT run, actor, action, detail, time FROM events WHERE {} ORDER BY event DESC LIMIT ?2",
                    run == 0 ? "?1 = 0" : "run = ?1"),
        run, newest);
    std::ranges::reverse(found);
    return found;
}

std::vector<CalibrationEntry> Reader::calibrations(RunId used_by) {
    const auto to_entry = [](const Row& row) {
        CalibrationEntry entry{{.subject = {text(row, 1), text(row, 2)},
                                .summary = text(row, 7),
                                .plot = text(row, 8),
                                .id = integer(row, 0)},
                               integer(row, 3),
                               real(row, 4)};
        Json::parse(text(row, 5)).get_to(entry.record.depends_on);
        const Json values = Json::parse(text(row, 6));
        for (const auto& [name, value] : values.items())
            entry.record.values[name] = value.is_null() ? NAN : value.get<double>();
        return entry;
    };
    return collect(*this, to_entry, R"sql(
        SELECT calibration, kind, key, run, time, depends_on, "values", summary, plot FROM calibrations
        WHERE ?1 = 0 OR calibration IN (SELECT calibration FROM run_calibrations WHERE run = ?1) ORDER BY calibration)sql",
                   used_by);
}

std::shared_ptr<const calibration::Record> Reader::with_arrays(calibration::Record record) {
    for (auto& array :
         collect(*this, to_named_image,
                 "SELECT name, rows, columns, data FROM calibration_arrays WHERE calibration = ?", record.id)) {
        record.arrays.insert(std::move(array));
    }
    return std::make_shared<const calibration::Record>(std::move(record));
}

}  // namespace lightbench::store
