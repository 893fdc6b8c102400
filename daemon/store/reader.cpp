#include "daemon/store/reader.hpp"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "common/json.hpp"
#include "common/listing.hpp"
#include "common/read_only_store.hpp"
#include "daemon/store/checksums.hpp"
#include "daemon/store/damage.hpp"

namespace lightbench::store {
namespace {

using Json = nlohmann::json;
using Row = SQLite::Statement;

template <class Convert, class... Arguments>
auto collect(Reader& reader, Convert convert, const std::string& sql, const Arguments&... arguments) {
    return guarded(reader.folder(), [&] {
        Row row = query(reader.database(), sql, arguments...);
        std::vector<decltype(convert(row))> result;
        try {
            while (row.executeStep()) result.push_back(convert(row));
        } catch (const Json::exception&) {
            throw Damaged("the database", "a record in it is not JSON");
        }
        return result;
    });
}

std::string text(const Row& row, int index) { return row.getColumn(index).getString(); }
std::int64_t integer(const Row& row, int index) { return row.getColumn(index).getInt64(); }
std::int64_t first_integer(const Row& row) { return integer(row, 0); }
int small(const Row& row, int index) { return row.getColumn(index).getInt(); }
double real(const Row& row, int index) { return row.getColumn(index).getDouble(); }

/// A query's last column says whether the row matches its checksum.
bool matches(const Row& row) { return small(row, row.getColumnCount() - 1) != 0; }

void require_match(const Row& row, RunId run, const std::string& what, Damaged::Extent extent = Damaged::Extent::part) {
    if (!matches(row)) throw Damaged(fmt::format("run {}", run), what + " does not match its checksum", extent);
}

/// It changes, and so is not under the record's checksum.
Status to_status(const Row& row) {
    try {
        return parse_status(text(row, 3));
    } catch (const Error&) {
        throw Damaged(fmt::format("run {}", integer(row, 0)), "its status is unknown", Damaged::Extent::whole_run);
    }
}

Run to_run(const Row& row) {
    require_match(row, integer(row, 0), "its record", Damaged::Extent::whole_run);
    Run run{integer(row, 0), text(row, 1),    text(row, 2),    to_status(row),       text(row, 4),
            text(row, 5),    integer(row, 6), integer(row, 7), integer(row, 8) != 0, real(row, 9),
            real(row, 10),   real(row, 11),   text(row, 12),   text(row, 13),        text(row, 14)};
    Json::parse(text(row, 15)).get_to(run.bench);
    for (const Json& axis : Json::parse(text(row, 16))) run.axes.push_back({axis.at("names"), axis.at("size")});
    run.parent = integer(row, 17);
    return run;
}

Run to_listed_run(const Row& row) {
    try {
        return to_run(row);
    } catch (const Damaged& damage) {
        return {.id = integer(row, 0), .status = Status::failed, .cause = "storage", .message = damage.defect()};
    }
}

/// Read apart from the records, so that the loss of their page makes no run unreadable. `verify` reports that.
void add_tags(Reader& reader, std::vector<Run>& runs) {
    const auto to_tag = [](const Row& row) { return text(row, 0); };
    for (Run& run : runs)
        Faults().attempt([&] { run.tags = collect(reader, to_tag, "SELECT tag FROM tags WHERE run = ?", run.id); });
}

/// A search's pattern as SQL's LIKE takes it, with a backslash as the escape.
std::string like(const std::string& pattern) {
    constexpr std::size_t longest = 2000;
    if (pattern.size() > longest) throw Error(Cause::too_large, "the search has over 2000 bytes", "Shorten it");
    return absl::StrReplaceAll(pattern, {{"\\", "\\\\"}, {"%", "\\%"}, {"_", "\\_"}, {"*", "%"}, {"?", "_"}});
}

/// From the columns name, rows, columns, data.
std::pair<std::string, Image> to_named_image(const Row& row) {
    const Shape shape{small(row, 1), small(row, 2)};
    const SQLite::Column data = row.getColumn(3);
    if (static_cast<std::size_t>(data.getBytes()) != shape.size() * sizeof(float)) {
        throw Damaged("", "a stored image has the wrong length");
    }
    Image image(shape);
    if (!image.empty()) std::memcpy(image.data(), data.getBlob(), image.values().size_bytes());
    return {text(row, 0), std::move(image)};
}

/// From the columns axis, axis_unit, axis_values, which follow four others.
std::shared_ptr<const ArrayAxis> to_axis(const Row& row) {
    const SQLite::Column data = row.getColumn(6);
    std::vector<double> values(data.getBytes() / sizeof(double));
    if (!values.empty()) std::memcpy(values.data(), data.getBlob(), bytes_of(values).size());
    return std::make_shared<ArrayAxis>(ArrayAxis{text(row, 4), dimension_of(text(row, 5)), std::move(values)});
}

/// From the columns path, key, bytes.
std::pair<std::string, std::string> to_kept_file(const Row& row) {
    std::pair file(text(row, 0), text(row, 2));
    if (content_key(file.second) != text(row, 1)) throw Damaged("", "the kept copy of " + file.first + " has changed");
    return file;
}

const std::string select_files = "SELECT path, key, bytes FROM files LEFT JOIN contents USING (key) WHERE run = ? ";

Damaged damaged_calibration(const calibration::Record& record) {
    return {fmt::format("calibration {}, {}", record.id, to_string(record.subject)),
            "it does not match its checksum",
            Damaged::Extent::part,
            {},
            "Calibrate again for new runs, or restore the store from a backup"};
}

CalibrationEntry to_calibration(const Row& row) {
    CalibrationEntry entry{
        {.subject = {text(row, 1), text(row, 2)}, .id = integer(row, 0)}, integer(row, 3), real(row, 4), !matches(row)};
    if (entry.is_damaged) {
        entry.record.summary = "Damaged: it does not match its checksum";
        return entry;
    }
    Json::parse(text(row, 5)).get_to(entry.record.depends_on);
    const Json values = Json::parse(text(row, 6));
    for (const auto& [name, value] : values.items())
        entry.record.values[name] = value.is_null() ? NAN : value.get<double>();
    entry.record.summary = text(row, 7);
    entry.record.plot = text(row, 8);
    return entry;
}

}  // namespace

Reader::Reader(const std::filesystem::path& folder)
    : is_read_only_(stands_in_for_read_only_store(folder)),
      folder_(is_read_only_ ? std::filesystem::read_symlink(read_only_store_link(folder)) : folder),
      database_(open_for_reading(folder_)),
      format_(guarded(folder_, [&] { return format_of(*database_, folder_); })) {}

Reader::~Reader() = default;

std::string Reader::soundness_in(const CheckedTable& table) const { return format_ > 1 ? is_sound(table) : "true"; }

std::string Reader::select_runs() const {
    return fmt::format(R"sql(
        SELECT run, name, kind, {} AS state, cause, message, planned_points, points, virtual, submitted, started, ended,
               software, plan_path, bench_path, bench, axes, parent, {}
        FROM run_records r )sql",
                       is_read_only_ ? "iif(status = 'running', 'interrupted', status)" : "status",
                       soundness_in(checked::run_records));
}

std::optional<Run> Reader::find_run(RunId id) {
    auto found = collect(*this, to_run, select_runs() + "WHERE run = ?", id);
    add_tags(*this, found);
    return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
}

Run Reader::run(RunId id) {
    if (std::optional<Run> found = find_run(id)) return std::move(*found);
    throw Error(Cause::not_found, fmt::format("there is no run {}", id), "'lightbench runs' lists them");
}

std::vector<Run> Reader::runs(const Search& search) {
    if (!search.status.empty()) parse_status(search.status);
    Json patterns = Json::object();
    for (const auto& [name, pattern] : search.fields) patterns[name] = like(pattern);
    // As the view `fields`, which a read-only store of an older format lacks.
    const std::string fields = R"sql((
        SELECT substr(detail, 1, instr(detail, '=') - 1) AS field, substr(detail, instr(detail, '=') + 1) AS text, max(event)
        FROM events WHERE run = r.run AND action = 'field' GROUP BY 1))sql";
    auto found =
        collect(*this, to_listed_run,
                select_runs() + fmt::format(R"sql(
        WHERE (?1 = '%%' OR name LIKE ?1 ESCAPE '\'
               OR EXISTS (SELECT 1 FROM tags WHERE run = r.run AND tag LIKE ?1 ESCAPE '\')
               OR EXISTS (SELECT 1 FROM events WHERE run = r.run AND action = 'note' AND detail LIKE ?1 ESCAPE '\')
               OR EXISTS (SELECT 1 FROM {0} WHERE text LIKE ?1 ESCAPE '\'))
          AND (?2 = '' OR EXISTS (SELECT 1 FROM tags WHERE run = r.run AND tag = ?2))
          AND (?3 = '' OR state = ?3)
          AND (?5 = '' OR name LIKE ?5 ESCAPE '\')
          AND NOT EXISTS (SELECT 1 FROM json_each(?6) wanted WHERE
               coalesce((SELECT nullif(text, '') FROM {0} WHERE field = wanted.key) LIKE wanted.value ESCAPE '\',
                        wanted.value = '') IS NOT true)
          AND (?7 = 0 OR submitted >= ?7) AND (?8 = 0 OR submitted < ?8)
        ORDER BY run DESC LIMIT ?4)sql",
                                            fields),
                "%" + like(search.text) + "%", search.tag, search.status, search.newest > 0 ? search.newest : -1,
                like(search.name), dumped(patterns), search.since, search.before);
    add_tags(*this, found);
    std::ranges::reverse(found);
    return found;
}

Fields Reader::fields(RunId run) {
    Fields fields;
    for (const Event& event : events_where("run = ?1 AND action = 'field'", run, -1)) {
        const std::size_t mark = event.detail.find('=');
        fields[event.detail.substr(0, mark)] = event.detail.substr(mark + 1);
    }
    std::erase_if(fields, [](const auto& field) { return field.second.empty(); });
    return fields;
}

Rejections Reader::rejections(RunId run) {
    Rejections rejections;
    for (const Event& event : events_where("run = ?1 AND action IN ('reject', 'restore')", run, -1)) {
        const std::int64_t point = std::strtoll(event.detail.c_str(), nullptr, 10);
        rejections.erase(point);
        if (event.action == "reject") rejections[point] = event.detail.substr(event.detail.find(' ') + 1);
    }
    return rejections;
}

std::vector<Column> Reader::columns(RunId run) {
    const auto to_column = [&](const Row& row) {
        require_match(row, run, "the name or unit of a column", Damaged::Extent::whole_run);
        return Column{text(row, 0), parse_role(text(row, 1)), dimension_of(text(row, 2)), small(row, 3) != 0,
                      row.isColumnNull(4) ? nullptr : to_axis(row)};
    };
    // A folder that is read-only stays in its format, and the upgrade of a damaged one may have been left unfinished.
    const bool is_typed = format_ > 2;
    return collect(
        *this, to_column,
        fmt::format("SELECT name, role, unit, coalesce({}, {}), {}, {} FROM columns WHERE run = ? ORDER BY page, slot",
                    is_typed ? "derived" : "NULL", derived_by_name, is_typed ? "axis, axis_unit, axis_values" : "NULL",
                    soundness_in(is_typed ? checked::columns : checked::columns_of_format_2)),
        run);
}

std::vector<CameraEntry> Reader::cameras(RunId run) {
    const auto to_camera = [&](const Row& row) {
        require_match(row, run, "the format of a camera");
        SensorFormat format{{small(row, 2), small(row, 3)},
                            parse_mosaic(text(row, 4)),
                            small(row, 5),
                            Length::from_si(real(row, 6)),
                            small(row, 7),
                            small(row, 8)};
        if (!row.isColumnNull(9)) format.floats = dimension_of(text(row, 9));
        return CameraEntry{text(row, 0), format, integer(row, 1)};
    };
    return collect(
        *this, to_camera,
        fmt::format(
            R"(SELECT camera, frames, rows, columns, mosaic, bits, pitch, top, "left", {}, {} FROM cameras WHERE run = ?)",
            format_ > 2 ? "float_unit" : "NULL",
            soundness_in(format_ > 2 ? checked::cameras : checked::cameras_of_format_2)),
        run);
}

std::vector<FrameEntry> Reader::frame_entries(RunId run, std::int64_t first, std::int64_t end) {
    const auto to_entry = [&](const Row& row) {
        require_match(row, run, "the exposure or position of a frame");
        return FrameEntry{integer(row, 0), text(row, 1), integer(row, 2), Duration::from_si(real(row, 3)),
                          static_cast<std::uint64_t>(integer(row, 4))};
    };
    return collect(*this, to_entry,
                   fmt::format("SELECT point, camera, position, exposure, checksum, {} FROM frames WHERE run = ? AND "
                               "point >= ? AND point < ? ORDER BY point, camera, position",
                               soundness_in(checked::frames)),
                   run, first, end);
}

std::vector<Frame> Reader::frames(RunId run, std::int64_t point, const std::string& camera) {
    std::vector<Frame> frames;
    for (const CameraEntry& stored : cameras(run)) {
        if (stored.name != camera) continue;
        const FrameArray array(folder_, run, camera, stored.format);
        for (const FrameEntry& entry : frame_entries(run, point, point + 1)) {
            if (entry.camera == camera) frames.push_back({array.read(entry), entry.exposure});
        }
        const std::string count = "SELECT count(*) FROM frames WHERE run = ? AND camera = ?";
        if (frames.empty() && collect(*this, first_integer, count, run, camera).front() < stored.frames)
            throw Damaged(fmt::format("run {}, {}", run, camera), "rows of its frames are missing");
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
    const auto to_image = [&](const Row& row) {
        require_match(row, run, fmt::format("an image of point {}", point));
        return to_named_image(row);
    };
    return collect(
        *this, to_image,
        fmt::format("SELECT name, rows, columns, data, {} FROM images WHERE run = ? AND point = ? ORDER BY rowid",
                    soundness_in(checked::images)),
        run, point);
}

std::vector<std::pair<std::string, Shape>> Reader::image_shapes(RunId run) {
    const auto to_shape = [](const Row& row) { return std::pair(text(row, 0), Shape{small(row, 1), small(row, 2)}); };
    return collect(*this, to_shape,
                   "SELECT name, rows, columns FROM images WHERE rowid IN "
                   "(SELECT min(rowid) FROM images WHERE run = ? GROUP BY name) ORDER BY rowid",
                   run);
}

void Reader::check_images(RunId run, std::int64_t first, std::int64_t end) {
    const std::string sql = "SELECT point FROM images WHERE run = ? AND point >= ? AND point < ? AND NOT ";
    if (!collect(*this, first_integer, sql + soundness_in(checked::images), run, first, end).empty())
        throw Damaged(fmt::format("run {}", run), "an image does not match its checksum");
}

FileSet Reader::files(RunId run) {
    auto found = collect(*this, to_kept_file, select_files, run);
    return with_listings({std::make_move_iterator(found.begin()), std::make_move_iterator(found.end())});
}

std::string Reader::kept_file(RunId run, const std::string& path) {
    auto found = collect(*this, to_kept_file, select_files + "AND path = ?", run, path);
    return found.empty() ? "" : std::move(found.front().second);
}

std::vector<Event> Reader::events(RunId run, std::int64_t newest) {
    return events_where(run == 0 ? "?1 = 0" : "run = ?1", run, newest);
}

std::vector<Event> Reader::events_where(const std::string& condition, RunId run, std::int64_t newest) {
    const auto to_event = [](const Row& row) {
        require_match(row, integer(row, 0), "a line of the audit trail");
        return Event{integer(row, 0), text(row, 1), text(row, 2), text(row, 3), real(row, 4)};
    };
    auto found = collect(
        *this, to_event,
        fmt::format("SELECT run, actor, action, detail, time, {} FROM events WHERE {} ORDER BY event DESC LIMIT ?2",
                    soundness_in(checked::events), condition),
        run, newest);
    std::ranges::reverse(found);
    return found;
}

std::vector<CalibrationEntry> Reader::calibrations(RunId used_by) {
    const std::string used = "FROM run_calibrations WHERE run = ?1";
    auto found = collect(*this, to_calibration,
                         fmt::format(R"sql(
        SELECT calibration, kind, key, run, time, depends_on, "values", summary, plot, {} FROM calibrations
        WHERE {} ORDER BY calibration)sql",
                                     soundness_in(checked::calibrations),
                                     used_by == 0 ? "?1 = 0" : "calibration IN (SELECT calibration " + used + ")"),
                         used_by);
    if (used_by == 0) return found;
    for (const CalibrationEntry& entry : found) {
        if (entry.is_damaged) throw damaged_calibration(entry.record);
    }
    if (collect(*this, first_integer, "SELECT count(*) " + used, used_by).front() > std::ssize(found))
        throw Damaged(fmt::format("run {}", used_by), "a calibration that it used is missing");
    return found;
}

std::shared_ptr<const calibration::Record> Reader::with_arrays(calibration::Record record) {
    const auto require_sound = [&](const Row& row) {
        if (!matches(row)) throw damaged_calibration(record);
        return true;
    };
    const auto to_array = [&](const Row& row) {
        require_sound(row);
        return to_named_image(row);
    };
    collect(*this, require_sound,
            fmt::format("SELECT {} FROM calibrations WHERE calibration = ?", soundness_in(checked::calibrations)),
            record.id);
    for (auto& array :
         collect(*this, to_array,
                 fmt::format("SELECT name, rows, columns, data, {} FROM calibration_arrays WHERE calibration = ?",
                             soundness_in(checked::calibration_arrays)),
                 record.id)) {
        record.arrays.insert(std::move(array));
    }
    return std::make_shared<const calibration::Record>(std::move(record));
}

}  // namespace lightbench::store
