// Reads a table of captures and their settings.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "calibration/model.hpp"
#include "common/file_part.hpp"
#include "common/image_file.hpp"
#include "common/table.hpp"
#include "common/text.hpp"
#include "daemon/analysis/levels.hpp"
#include "daemon/exchange/captures.hpp"
#include "daemon/exchange/export.hpp"
#include "daemon/experiments/optics/optics_file.hpp"
#include "sim/twin/fit/capture_columns.hpp"

namespace lightbench::daemon::exchange {
namespace {

namespace fs = std::filesystem;
using store::Role;

const std::vector<std::string> known_columns{"file",   "exposure", "kind",     "object",   "wavelength", "direction",
                                             "device", "lighting", "distance", "held_out", "page"};

bool is_foreign(const std::string& unit) {
    try {
        dimension_of(unit);
        return false;
    } catch (const Error&) {
        return true;
    }
}

class CaptureTable {
public:
    explicit CaptureTable(const File& file)
        : table_(Table::read(file, known_columns)), folder_(fs::path(file.path()).parent_path()) {
        if (table_.rows() == 0)
            throw Error(Cause::bad_input, "it lists no captures", "Add a row for each", {file.path()});
        for (std::size_t index = 0; index < table_.columns().size(); ++index) {
            const std::string& name = table_.columns()[index].name;
            if (name.empty() || name == "file") continue;
            if (table_.columns()[index].is_note()) {
                dimensions_[index] = std::nullopt;
                notes_.push_back(index);
                continue;
            }
            if (is_foreign(table_.columns()[index].unit)) foreign_.insert(index);
            dimensions_[index] = dimension_in(index);
            if (std::ranges::count(known_columns, name) > 0) continue;
            refuse_misnamed(index);
            settings_.push_back(index);
        }
    }

    std::size_t rows() const { return table_.rows(); }

    fs::path file(std::size_t row) const {
        std::string name = text(row, table_.column("file"));
        if (!fs::exists(whole_file(folder_ / name))) std::ranges::replace(name, '\\', '/');
        if (fs::is_regular_file(whole_file(folder_ / name))) return folder_ / name;
        throw Error(Cause::not_found, "there is no file '" + name + "'", "Paths are relative to the table",
                    table_.place(row));
    }

    CaptureRow read(std::size_t row, const Setup& setup) const {
        CaptureRow capture{table_.place(row), file(row), table_.as<Duration>(row, table_.column("exposure"))};
        if (capture.exposure < 0_s || (capture.exposure == 0_s && setup.optics))
            throw Error(Cause::bad_input, "the exposure is not positive", "Give the camera's own", capture.place);
        if (setup.optics) twin::refuse_misspelt_columns(table_);
        const auto put = [&](const std::string& name, const store::Cell& cell,
                             Dimension dimension = Dimension::number) {
            for (const Role role : {Role::asked, Role::result})
                capture.cells.push_back({{name, role, dimension}, cell});
        };
        std::string kind = word(row, "kind", {"measure", "dark", "reference", "calibration"});
        std::string lighting;
        const auto put_setting = [&](std::size_t column) {
            store::Cell value = cell(row, column);
            put(name_of(column), value, dimensions_.at(column).value_or(Dimension::number));
            return value;
        };
        for (const std::size_t column : settings_) lighting += csv_cell(put_setting(column)) + ",";
        for (const std::size_t column : notes_) put_setting(column);
        capture.page = page_of(row);
        if (capture.page) capture.cells.push_back({{"page", Role::about}, static_cast<double>(*capture.page + 1)});
        if (setup.optics && kind != "dark") {
            const calibration::Scene scene = scene_of(row, *setup.optics, kind == "reference");
            if (scene.distance) {
                put("distance", scene.distance->si(), Dimension::length);
                lighting += to_string(*scene.distance);
            }
            capture.held_out = twin::held_out_in(table_, row);
            if (capture.held_out) put("held_out", *capture.held_out ? "yes" : "no");
            std::vector<std::string> lines;
            lines.reserve(scene.lines.size());
            for (const SpectralLine& line : scene.lines) lines.push_back(to_string(line.wavelength));
            const std::string listed = fmt::format("{}", fmt::join(lines, ", "));
            if (const auto column = table_.find_column("lighting")) lighting = text(row, *column);
            capture.lit = LitScene{scene, fmt::format("{};{};{}", scene.object, listed, lighting)};
            put("object", scene.object);
            put("wavelength", lines.size() == 1 ? store::Cell(scene.lines[0].wavelength.si()) : listed,
                Dimension::length);
            put("device", scene.device_in ? "in" : "out");
            capture.cells.push_back({{"direction", Role::asked}, scene.backward ? "backward" : "forward"});
            if (!scene.device_in) kind = "reference";
            if (scene.object == setup.optics->calibration_object) kind = "calibration";
        } else {
            for (const char* name : {"object", "wavelength", "direction", "device", "distance", "held_out"}) {
                const auto column = setup.optics ? std::nullopt : table_.find_column(name);
                if (column) put_setting(*column);
            }
        }
        capture.kind = kind_named(kind);
        capture.cells.push_back({{"step", Role::about}, static_cast<double>(row)});
        capture.cells.push_back({{"file", Role::about}, text(row, table_.column("file"))});
        if (capture.kind != PointKind::measure) capture.cells.push_back({{"kind", Role::about}, kind});
        return capture;
    }

private:
    std::string text(std::size_t row, std::size_t column) const {
        return std::string(without_formula_guard(table_.text(row, column)));
    }

    /// None where the table lacks the column, or this row leaves it empty.
    std::optional<std::size_t> filled(std::size_t row, std::string_view name) const {
        const auto column = table_.find_column(name);
        return column && !table_.text(row, *column).empty() ? column : std::nullopt;
    }

    std::optional<std::size_t> page_of(std::size_t row) const {
        const auto column = filled(row, "page");
        if (!column) return std::nullopt;
        const double page = parse_number(table_.spelt_out(row, *column)).value_or(0);
        if (page >= 1 && page < 1e9 && page == std::floor(page)) return static_cast<std::size_t>(page) - 1;
        throw Error(Cause::bad_input, "there is no page '" + text(row, *column) + "'", "Pages count from 1",
                    table_.place(row));
    }

    /// Read as a mere setting, a `direction` under another name would have every capture scored as forward.
    void refuse_misnamed(std::size_t column) const {
        for (const auto& [name, telling] : {std::pair("direction", "backward"), {"device", "out"}}) {
            for (std::size_t row = 0; row < rows() && !table_.find_column(name); ++row) {
                if (lowered(table_.text(row, column)) != telling) continue;
                throw Error(Cause::bad_input,
                            fmt::format("the column '{}' says '{}', and there is no column '{}'",
                                        table_.columns()[column].name, telling, name),
                            "Rename it, or add that column", table_.place(row));
            }
        }
    }

    /// A unit that is not among ours, such as sccm, stays in the name.
    std::string name_of(std::size_t column) const {
        const auto& [name, unit] = table_.columns()[column];
        return std::string(without_formula_guard(name)) + (foreign_.contains(column) ? " (" + unit + ")" : "");
    }

    /// That of the heading's unit, or else the one that all the numbers have. Labels such as 1A and 2B have none.
    std::optional<Dimension> dimension_in(std::size_t column) const {
        const std::string& unit = table_.columns()[column].unit;
        if (!unit.empty()) return foreign_.contains(column) ? Dimension::number : dimension_of(unit);
        std::optional<Dimension> common;
        for (std::size_t row = 0; row < rows(); ++row) {
            const auto quantity = parse_quantity(table_.spelt_out(row, column));
            if (quantity && common.value_or(quantity->dimension) != quantity->dimension) return std::nullopt;
            if (quantity) common = quantity->dimension;
        }
        return common;
    }

    store::Cell cell(std::size_t row, std::size_t column) const {
        std::string given = text(row, column);
        const std::optional<Dimension> dimension = dimensions_.at(column);
        if (given.empty()) return {};
        if (!dimension) return given;
        const std::string& unit = table_.columns()[column].unit;
        const std::string spelt = table_.spelt_out(row, column);
        if (unit == "1" || foreign_.contains(column)) {
            const auto number =
                spelt.ends_with(" " + unit) ? parse_number(spelt.substr(0, spelt.size() - unit.size())) : std::nullopt;
            if (number) return *number;
        }
        const auto quantity = parse_quantity(spelt);
        if (quantity && quantity->dimension == dimension) return quantity->si;
        // Under a unit, a word such as "auto" or a list of lines is text, but a number that is miswritten is refused.
        const bool is_numeric = given.find_first_of("0123456789+-.(") == 0 && given.find(", ") == std::string::npos;
        if (is_numeric && !unit.empty() && !foreign_.contains(column)) return table_.si(row, column, *dimension);
        return given;
    }

    /// The first choice, where the cell or the column is left out.
    std::string word(std::size_t row, const std::string& name, const std::vector<std::string>& choices) const {
        const auto column = table_.find_column(name);
        std::string given = column ? lowered(text(row, *column)) : "";
        if (given.empty()) return choices.front();
        if (std::ranges::count(choices, given) > 0) return given;
        throw Error(Cause::bad_input, fmt::format("{} cannot be '{}'", name, given), suggest(given, choices),
                    table_.place(row));
    }

    calibration::Scene scene_of(std::size_t row, const calibration::Optics& optics, bool is_reference) const {
        const bool has_one_object = optics.objects.size() == 1 && !table_.find_column("object");
        calibration::Scene scene{.object = has_one_object ? optics.objects.begin()->first
                                                          : text(row, table_.column("object"))};
        scene.distance = twin::length_in(table_, row, "distance");
        const std::string device =
            is_reference ? word(row, "device", {"out", "in"}) : word(row, "device", {"in", "out"});
        scene.device_in = device == "in";
        scene.backward = word(row, "direction", {"forward", "backward"}) == "backward" && scene.device_in;
        const std::size_t column = table_.column("wavelength");
        try {
            calibration::object_named(optics, scene.object);
            std::string_view rest = table_.text(row, column);
            // Lines are set apart by a comma after the unit; one between digits is a decimal comma.
            for (auto end = rest.find("m,"); end != rest.npos; end = rest.find("m,")) {
                scene.lines.push_back({parse<Length>(rest.substr(0, end + 1))});
                rest.remove_prefix(end + 2);
            }
            scene.lines.push_back({scene.lines.empty() ? table_.as<Length>(row, column) : parse<Length>(rest)});
        } catch (const Error& error) {
            throw error.at(table_.place(row));
        }
        return scene;
    }

    Table table_;
    fs::path folder_;
    std::vector<std::size_t> settings_;
    std::vector<std::size_t> notes_;
    std::set<std::size_t> foreign_;
    std::map<std::size_t, std::optional<Dimension>> dimensions_;
};

/// Without a page, each row would average the planes of a whole stack.
void refuse_averaging_planes(const std::vector<CaptureRow>& rows) {
    std::map<fs::path, Length> distances;
    for (const CaptureRow& row : rows) {
        const auto distance = row.lit && !row.page ? row.lit->scene.distance : std::nullopt;
        if (!distance || distances.try_emplace(row.file, *distance).first->second == *distance) continue;
        throw Error(Cause::bad_input, row.file.filename().string() + " is listed at two distances",
                    "For a stack, add the column 'page', which counts from 1", row.place);
    }
}

/// Without its frames.
Observation observation_of(const CaptureRow& row, store::Columns& columns) {
    Observation observation(columns, row.kind);
    for (const auto& [column, cell] : row.cells) observation.put(column, cell);
    if (row.lit) observation.put(scene_column, to_text(*row.lit));
    return observation;
}

/// The captures of a view whose registration was refused are kept all the same.
void check_scenes(const std::vector<CaptureRow>& rows, const calibration::Records& records,
                  const Analysis& comparison) {
    store::Columns columns;
    for (const CaptureRow& row : rows) {
        if (!row.lit || row.kind == PointKind::calibration) continue;
        const calibration::Scene& scene = row.lit->scene;
        const calibration::Record* registration = find(records, registration_subject(view_of(scene)));
        try {
            if (registration == nullptr || calibration::Placement::is_in(*registration))
                comparison.check(observation_of(row, columns));
        } catch (const Error& error) {
            throw error.at(row.place);
        }
    }
}

}  // namespace

DerivedRun plan_import(const fs::path& path, const std::string& name, twin::Twin& twin) {
    const File file = File::read(fs::is_directory(path) ? path / "captures.csv" : path);
    const fs::path folder = fs::path(file.path()).parent_path();
    const CaptureTable table(file);
    if (!fs::exists(folder / "optics.yaml")) {
        throw Error(Cause::not_found, "there is no optics.yaml beside " + file.path(),
                    "Describe the sensor and the design in one, as docs/exchange.md shows");
    }
    const File setup_file = file.sibling("optics.yaml");
    const Setup setup = read_setup(setup_file, read_frames(File::read(table.file(0))).stack.images.at(0).shape());
    std::vector<CaptureRow> rows;
    rows.reserve(table.rows());
    for (std::size_t row = 0; row < table.rows(); ++row) rows.push_back(table.read(row, setup));
    refuse_averaging_planes(rows);

    DerivedRun derived{.run = {.name = name.empty() ? fs::canonical(folder).filename().string() : name,
                               .kind = "import",
                               .planned_points = std::ssize(rows),
                               .is_virtual = setup.is_virtual,
                               .plan_path = file.path(),
                               .bench_path = setup_file.path(),
                               .bench = {{setup.camera + ".format", describe(setup.sensor)}}},
                       .files = file.set().contents(),
                       .cameras = {{setup.camera, setup.sensor}},
                       .analyses = {make_levels(setup.camera, setup.sensor, setup.optics.has_value())}};
    const auto frames = std::make_shared<FrameReader>(setup);
    if (const auto& optics = setup.optics) {
        derived.run.bench["design"] = digest_of(optics->design);
        derived.records = calibrate_from(rows, *frames, twin);
        derived.analyses.push_back(make_comparison(setup.camera, *optics, derived.records, twin));
        check_scenes(rows, derived.records, *derived.analyses.back());
        derived.analyses.push_back(make_efficiency(
            derived.records.contains(calibration::registration_subject(calibration::View::device_out))));
    }
    derived.observe = [rows = std::move(rows), frames](std::int64_t point, store::Columns& columns) {
        Observation observation = observation_of(rows[point], columns);
        observation.captures.push_back({frames->setup().camera, frames->setup().sensor, frames->read(rows[point])});
        return observation;
    };
    return derived;
}

}  // namespace lightbench::daemon::exchange
