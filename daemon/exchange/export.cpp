#include "daemon/exchange/export.hpp"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <fmt/chrono.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "common/descriptor.hpp"
#include "common/json.hpp"
#include "common/overwrite.hpp"
#include "common/text.hpp"
#include "daemon/analysis/observation.hpp"
#include "daemon/analysis/sweep_fit.hpp"
#include "daemon/store/columns.hpp"
#include "daemon/store/disk.hpp"

namespace lightbench::daemon::exchange {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

std::string format_for(const fs::path& destination) {
    const std::map<std::string, std::string> formats{{".csv", "csv"},  {".h5", "hdf5"}, {".hdf5", "hdf5"},
                                                     {".nxs", "hdf5"}, {".nx", "hdf5"}, {"", "tiff"}};
    const auto found = formats.find(lowered(destination.extension().string()));
    if (found != formats.end()) return found->second;
    throw Error(Cause::bad_input, "the name " + destination.filename().string() + " does not tell the format",
                "End it in .csv or .h5, name a folder for TIFF files, or give --format");
}

void require_writable(const fs::path& folder) {
    if (::access((folder / "").c_str(), W_OK | X_OK) == 0) return;
    if (errno == ENOENT || errno == ENOTDIR)
        throw Error(Cause::not_found, "there is no folder " + folder.string(), "Make it first");
    throw os_error(Cause::storage, "cannot write in " + folder.string(), "Choose another place");
}

void require_free(const fs::path& path) {
    if (fs::exists(fs::symlink_status(path)))
        throw Error(Cause::bad_input, path.string() + " exists", "Choose another name, or remove it");
}

fs::path provenance_beside(fs::path table) { return table.replace_extension(".provenance.json"); }

fs::path arrays_beside(fs::path table, const store::Column& column) {
    return table.replace_extension("." + store::escaped_name(column.name) + ".csv");
}

/// The files that go with a table.
std::vector<fs::path> companions_of(const fs::path& table, const std::vector<store::Column>& columns) {
    std::vector paths{provenance_beside(table)};
    for (const store::Column& column : columns) {
        if (column.axis) paths.push_back(arrays_beside(table, column));
    }
    return paths;
}

/// The axis is the first row. Each point of the main table has a row here too, so that the two line up.
void write_array_csv(store::Salvage& stored, const store::Column& column, const fs::path& path) {
    constexpr std::size_t largest_write = 1 << 20;
    const auto file = Descriptor::open(path, O_WRONLY | O_CREAT | O_TRUNC);
    std::string text;
    const auto add_row = [&](const std::string& first, const std::vector<double>& values) {
        text += first;
        for (const double value : values) {
            text += ',';
            if (!std::isnan(value)) fmt::format_to(std::back_inserter(text), "{}", value);
        }
        text += '\n';
        if (text.size() > largest_write) file.write_all(std::exchange(text, {}), path);
    };
    add_row(csv_heading("point \\ " + store::axis_name(stored.columns, column), column.axis->dimension),
            column.axis->values);
    const std::vector<double> absent(column.axis->values.size(), NAN);
    stored.for_each_array(column, [&](std::int64_t point, const store::Array& array) {
        add_row(std::to_string(point), array ? *array : absent);
    });
    file.write_all(text, path);
}

}  // namespace

void export_run(store::Reader& reader, store::RunId id, fs::path destination, std::string format, twin::Twin* twin) {
    if (!destination.has_filename()) destination = destination.parent_path();
    store::Faults faults;
    store::Salvage stored(reader, id, faults);
    format = format.empty() ? format_for(destination) : lowered(format);
    if (format != "csv" && format != "hdf5" && format != "tiff")
        throw Error(Cause::bad_input, "there is no format '" + format + "'", "Choose csv, hdf5 or tiff");
    if (format == "csv" && twin != nullptr)
        throw Error(Cause::bad_input, "a CSV file holds no images", "Export as hdf5 or tiff");
    const ImageSource sensor_images = twin != nullptr ? sensor_images_of(reader, id, *twin) : ImageSource();
    const auto companions = format == "csv" ? companions_of(destination, stored.columns) : std::vector<fs::path>();
    require_writable(destination.parent_path());
    const bool fills_empty_folder =
        format == "tiff" && fs::is_directory(fs::symlink_status(destination)) && fs::is_empty(destination);
    const auto require_all_free = [&] {
        if (!fills_empty_folder) require_free(destination);
        std::ranges::for_each(companions, require_free);
    };
    require_all_free();
    refuse_overwriting(destination);

    const fs::path draft = fmt::format("{}.part{}", destination.string(), ::gettid());
    const absl::Cleanup tidy = [&] {
        std::error_code ignored;
        fs::remove_all(draft, ignored);
    };
    store::make_folder(draft);
    if (format == "csv") {
        write_csv(stored, draft / destination.filename());
        write_own_file(provenance_beside(draft / destination.filename()), provenance_of(stored));
    } else {
        (format == "hdf5" ? write_nexus : write_captures)(stored, draft / destination.filename(), sensor_images);
    }
    // A run that was deleted meanwhile is refused as such, and not as damaged.
    if (!faults.list().empty()) reader.run(id);
    // A long export gives somebody time to take the name.
    require_all_free();
    const auto move_into_place = [&](const fs::path& path) {
        if (::rename((draft / path.filename()).c_str(), path.c_str()) != 0)
            throw os_error(Cause::storage, "cannot write " + path.string());
    };
    std::ranges::for_each(companions, move_into_place);
    move_into_place(destination);
    faults.report(destination, "'damage' in its provenance");
}

std::string iso_time(store::Timestamp time) {
    return fmt::format("{:%Y-%m-%dT%H:%M:%S}Z", fmt::gmtime(static_cast<std::time_t>(time)));
}

std::string provenance_of(store::Salvage& stored) {
    store::Reader& reader = stored.reader;
    const store::Run& run = stored.run;
    const auto when = [](store::Timestamp time) { return time == 0 ? Json() : Json(iso_time(time)); };
    Json json{{"run", run.id},
              {"name", run.name},
              {"kind", run.kind},
              {"parent", run.parent},
              {"status", name_of(run.status)},
              {"message", run.message},
              {"points", run.points},
              {"virtual", run.is_virtual},
              {"started", when(run.started)},
              {"ended", when(run.ended)},
              {"software", run.software},
              {"tags", run.tags},
              {"bench", run.bench}};
    stored.faults.attempt([&] { json["fields"] = reader.fields(run.id); });
    for (const store::SweepAxis& axis : run.axes) json["sweep"].push_back({{"names", axis.names}, {"size", axis.size}});
    stored.faults.attempt([&] {
        for (const store::CalibrationEntry& entry : reader.calibrations(run.id)) {
            json["calibrations"].push_back({{"id", entry.record.id},
                                            {"subject", to_string(entry.record.subject)},
                                            {"run", entry.run},
                                            {"time", when(entry.time)},
                                            {"depends_on", entry.record.depends_on},
                                            {"values", entry.record.values}});
        }
    });
    stored.faults.attempt([&] {
        for (const store::Event& event : reader.events(run.id, -1)) {
            json["events"].push_back({{"time", when(event.time)},
                                      {"actor", event.actor},
                                      {"action", event.action},
                                      {"detail", event.detail}});
        }
    });
    for (const auto& [key, path] : {std::pair("plan_file", run.plan_path), {"bench_file", run.bench_path}}) {
        std::string text;
        stored.faults.attempt([&] { text = reader.kept_file(run.id, path); });
        if (!text.empty()) json[key] = {{"path", path}, {"text", text}};
    }
    if (!stored.faults.list().empty()) json["damage"] = stored.faults.list();
    return dumped(json, 2) + "\n";
}

bool is_private(const store::Column& column) {
    return column.role == store::Role::about &&
           (column.name == "scene" || column.name == "reference" || column.name == "sample" ||
            column.name == absent_readings || column.name == left_out_column.name);
}

store::Rejections rejections_of(store::Salvage& stored) {
    store::Rejections rejected;
    stored.faults.attempt([&] { rejected = stored.reader.rejections(stored.run.id); });
    return rejected;
}

ImageSource stored_images_of(store::Salvage& stored) {
    return [&stored](std::int64_t point) { return stored.reader.images(stored.run.id, point); };
}

void for_each_with_images(store::Salvage& stored, const ImageSource& source,
                          const std::function<void(std::int64_t, const store::NamedImages&)>& take) {
    std::vector<std::int64_t> points;
    stored.faults.attempt([&] {
        for (std::int64_t end = stored.run.points;
             const auto point = stored.reader.newest_with_images(stored.run.id, end);)
            points.push_back(end = *point);
    });
    for (const std::int64_t point : std::views::reverse(points)) {
        store::NamedImages images;
        if (stored.faults.attempt([&] { images = source(point); }) && !images.empty()) take(point, images);
    }
}

std::string csv_cell(const store::Cell& cell) {
    if (const auto* number = std::get_if<double>(&cell)) return fmt::to_string(*number);
    const auto* text = std::get_if<std::string>(&cell);
    return text != nullptr ? csv_text(*text) : "";
}

std::string csv_heading(const std::string& name, Dimension dimension) {
    return csv_text(dimension == Dimension::number ? name : fmt::format("{} ({})", name, si_unit(dimension)));
}

void write_csv(store::Salvage& stored, const fs::path& path) {
    const store::Run& run = stored.run;
    const std::vector<store::Column>& columns = stored.columns;
    std::vector<std::size_t> shown;
    std::string text = "run,run_name,virtual,point";
    for (const store::Role role : {store::Role::about, store::Role::result, store::Role::asked}) {
        for (std::size_t index = 0; index < columns.size(); ++index) {
            const store::Column& column = columns[index];
            if (column.role != role || is_private(column)) continue;
            shown.push_back(index);
            text += "," + csv_heading(column.name + (role == store::Role::asked ? "_asked" : ""), column.dimension);
        }
    }
    const store::Rejections rejected = rejections_of(stored);
    if (!rejected.empty()) text += "," + csv_text(store::rejected_column.name);
    const auto file = Descriptor::open(path, O_WRONLY | O_CREAT | O_TRUNC);
    file.write_all(text + "\n", path);
    const std::string start = fmt::format("{},{},{},", run.id, csv_text(run.name), run.is_virtual);
    // In place of an array stands the name of the file that has it.
    std::map<std::size_t, std::string> array_files;
    for (std::size_t index = 0; index < columns.size(); ++index) {
        if (!columns[index].axis) continue;
        write_array_csv(stored, columns[index], arrays_beside(path, columns[index]));
        array_files[index] = csv_text(arrays_beside(path, columns[index]).filename().string());
    }
    const auto add_rows = [&](const store::Table& table) {
        text.clear();
        for (std::size_t row = 0; row < table.points.size(); ++row) {
            text.append(start).append(std::to_string(table.points[row]));
            for (const std::size_t index : shown) {
                const store::Cell& cell = table.cells[index][row];
                text.append(1, ',').append(columns[index].axis && cell != store::Cell() ? array_files[index]
                                                                                        : csv_cell(cell));
            }
            if (!rejected.empty()) text += ',';
            if (const auto why = rejected.find(table.points[row]); why != rejected.end()) text += csv_text(why->second);
            text += '\n';
        }
        file.write_all(text, path);
    };
    stored.for_each_block(add_rows, store::Arrays::checksums);
}

}  // namespace lightbench::daemon::exchange
