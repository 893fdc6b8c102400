// A TIFF file for each point, with the table and the optics that let another store import them.
#include <fmt/format.h>
#include <tiffio.h>

#include <algorithm>

#include "daemon/exchange/export.hpp"
#include "daemon/exchange/setup.hpp"
#include "daemon/experiments/imager/comparing.hpp"

namespace lightbench::daemon::exchange {
namespace {

namespace fs = std::filesystem;
using store::Role;

struct Page {
    Shape shape;
    bool has_floats = false;
    std::span<const std::byte> bytes;
    std::string description;
    std::optional<Length> pitch;
};

void write_pages(const fs::path& path, const std::vector<Page>& pages, const store::Run& run) {
    const auto failed = [&] { return os_error(Cause::storage, "cannot write " + path.string(), "Check the disk"); };
    const bool is_big = pages.size() * pages.front().bytes.size() > (std::size_t{3} << 30);
    const std::unique_ptr<TIFF, void (*)(TIFF*)> file(TIFFOpen(path.c_str(), is_big ? "w8" : "w"), TIFFClose);
    if (!file) throw failed();
    TIFF* tiff = file.get();
    for (const Page& page : pages) {
        TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, page.shape.columns);
        TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, page.shape.rows);
        TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, page.shape.rows);
        TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, page.has_floats ? 32 : 16);
        if (page.has_floats) TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_IEEEFP);
        TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, 1);
        TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
        if (page.pitch) {
            TIFFSetField(tiff, TIFFTAG_RESOLUTIONUNIT, RESUNIT_CENTIMETER);
            TIFFSetField(tiff, TIFFTAG_XRESOLUTION, 10_mm / *page.pitch);
            TIFFSetField(tiff, TIFFTAG_YRESOLUTION, 10_mm / *page.pitch);
        }
        TIFFSetField(tiff, TIFFTAG_SOFTWARE, run.software.c_str());
        TIFFSetField(tiff, TIFFTAG_IMAGEDESCRIPTION, page.description.c_str());
        // A raw strip is only read, despite the signature.
        if (TIFFWriteRawStrip(tiff, 0, const_cast<std::byte*>(page.bytes.data()), std::ssize(page.bytes)) < 0 ||
            TIFFWriteDirectory(tiff) == 0)
            throw failed();
    }
}

void write_tiff(const fs::path& path, const std::vector<Frame>& frames, const SensorFormat& format,
                const store::Run& run, std::int64_t point) {
    std::vector<Page> pages;
    pages.reserve(frames.size());
    for (const Frame& frame : frames) {
        pages.push_back(
            {format.shape, format.floats.has_value(), store::bytes_of(frame.pixels),
             fmt::format(R"({{"run": {}, "point": {}, "exposure_s": {}, "mosaic": "{}", "bits": {}, "virtual": {}}})",
                         run.id, point, frame.exposure.si(), name_of(format.mosaic), format.bits, run.is_virtual),
             format.pitch});
    }
    write_pages(path, pages, run);
}

void write_images(store::Salvage& stored, const ImageSource& source, const fs::path& folder) {
    const store::Run& run = stored.run;
    for_each_with_images(stored, source, [&](std::int64_t point, const store::NamedImages& images) {
        fs::create_directories(folder);
        const std::string description =
            fmt::format(R"({{"run": {}, "point": {}, "virtual": {}}})", run.id, point, run.is_virtual);
        for (const auto& [name, image] : images) {
            write_pages(folder / fmt::format("{:06}-{}.tif", point, store::escaped_name(name)),
                        {{image.shape(), true, std::as_bytes(image.values()), description}}, run);
        }
    });
}

std::string scene_cells(const store::Cell& cell) {
    const auto* text = std::get_if<std::string>(&cell);
    if (text == nullptr) return ",,,,";
    const auto [scene, lighting] = parse_scene(*text);
    std::vector<std::string> lines;
    lines.reserve(scene.lines.size());
    for (const SpectralLine& line : scene.lines) lines.push_back(to_string(line.wavelength));
    return fmt::format("{},\"{}\",{},{},{}", csv_text(scene.object), fmt::join(lines, ", "),
                       scene.backward ? "backward" : "forward", scene.device_in ? "in" : "out", csv_text(lighting));
}

std::string file_of(std::int64_t point) { return fmt::format("frames/{:06}.tif", point); }

/// Writes a file for each point that has sound frames, and returns their mean exposures.
std::map<std::int64_t, Duration> write_frames(store::Salvage& stored, const store::CameraEntry& camera,
                                              const fs::path& folder) {
    std::map<std::int64_t, Duration> exposures;
    const std::vector<store::FrameEntry> entries = stored.frame_entries(camera);
    for (auto entry = entries.begin(); entry != entries.end();) {
        const std::int64_t point = entry->point;
        std::vector<Frame> frames;
        for (; entry != entries.end() && entry->point == point; ++entry) {
            if (const Pixels pixels = stored.pixels(camera, *entry)) frames.push_back({pixels, entry->exposure});
        }
        if (frames.empty()) continue;
        write_tiff(folder / file_of(point), frames, camera.format, stored.run, point);
        for (const Frame& frame : frames) exposures[point] += frame.exposure / static_cast<double>(frames.size());
    }
    return exposures;
}

bool has_scene(store::Salvage& stored, bool (*is_wanted)(const calibration::Scene&)) {
    const auto holds_one = [&](const store::Cell& cell) {
        const auto* text = std::get_if<std::string>(&cell);
        return text != nullptr && is_wanted(parse_scene(*text).scene);
    };
    bool found = false;
    stored.for_each_block([&](const store::Table& table) {
        found = found || std::ranges::any_of(*table.find("scene", Role::about), holds_one);
    });
    return found;
}

Setup setup_of(store::Salvage& stored, const store::CameraEntry& camera) {
    Setup setup{.camera = camera.name, .sensor = camera.format, .is_virtual = stored.run.is_virtual};
    const auto is_scene = [](const store::Column& column) { return is_private(column) && column.name == "scene"; };
    if (std::ranges::none_of(stored.columns, is_scene) || stored.run.bench_path.empty()) return setup;
    // An import has no axes for the twin to follow, and would score the frames as if nothing had moved.
    if (has_scene(stored, [](const calibration::Scene& scene) { return !scene.moves.empty(); })) return setup;
    stored.faults.attempt([&] {
        auto [compared, optics] = stored_optics(stored.reader, stored.run);
        if (compared != camera.name) return;
        calibration::Records records;
        for (const store::CalibrationEntry& entry : stored.reader.calibrations(stored.run.id))
            records[entry.record.subject] = stored.reader.with_arrays(entry.record);
        // All or none, since an import with only some of the calibrations would give other numbers.
        setup.optics = std::move(optics);
        setup.records = std::move(records);
    });
    return setup;
}

void write_camera(store::Salvage& stored, const store::CameraEntry& camera, const fs::path& folder) {
    const std::vector<store::Column>& columns = stored.columns;
    const Setup setup = setup_of(stored, camera);
    fs::create_directories(folder / "frames");
    write_setup(setup, folder);

    const auto is_distance = [](const store::Column& column) { return column.name == "distance"; };
    const bool is_stack = setup.optics && std::ranges::any_of(columns, is_distance) &&
                          has_scene(stored, [](const calibration::Scene& scene) { return scene.distance.has_value(); });
    const std::vector<std::string> of_the_scene{"object", "wavelength", "direction", "device", "lighting"};
    std::string text = "file,exposure (s),kind";
    if (setup.optics) text += fmt::format(",{}", fmt::join(of_the_scene, ","));
    std::vector<std::size_t> settings;
    for (std::size_t index = 0; index < columns.size(); ++index) {
        const store::Column& column = columns[index];
        if (column.role != Role::asked || (setup.optics && std::ranges::count(of_the_scene, column.name) > 0)) continue;
        if (column.name == camera.name + ".exposure") continue;  // The table has it as exposed.
        settings.push_back(index);
        // A mere setting must not pass for a column of a focal stack.
        const bool is_taken = column.name == "page" || (setup.optics && !is_stack && is_distance(column));
        text += "," + csv_heading(is_taken ? column.name + "_asked" : column.name, column.dimension);
    }
    const std::map<std::int64_t, Duration> exposures = write_frames(stored, camera, folder);
    stored.for_each_block([&](const store::Table& table) {
        const auto about = [&](std::string_view name, std::size_t row) {
            const auto* cells = table.find(name, Role::about);
            return cells != nullptr ? (*cells)[row] : store::Cell();
        };
        for (std::size_t row = 0; row < table.points.size(); ++row) {
            const auto exposure = exposures.find(table.points[row]);
            if (exposure == exposures.end()) continue;
            text += fmt::format("\n{},{},{}", file_of(exposure->first), exposure->second.si(),
                                csv_cell(about("kind", row)));
            if (setup.optics) text += "," + scene_cells(about("scene", row));
            for (const std::size_t index : settings) text += "," + csv_cell(table.cells[index][row]);
        }
    });
    write_file(folder / "captures.csv", {text, "\n"});
}

}  // namespace

void write_captures(store::Salvage& stored, const fs::path& folder, const ImageSource& sensor_images) {
    const std::vector<store::CameraEntry>& cameras = stored.cameras;
    if (cameras.empty() && stored.faults.list().empty())
        throw Error(Cause::bad_input, fmt::format("run {} has no frames", stored.run.id), "Export it as csv or hdf5");
    std::error_code code;
    if (!fs::create_directory(folder, code))
        throw Error(Cause::storage, "cannot make " + folder.string() + ": " + code.message(), "Choose another place");
    for (const store::CameraEntry& camera : cameras)
        write_camera(stored, camera, cameras.size() == 1 ? folder : folder / camera.name);
    write_images(stored, stored_images_of(stored), folder / "images");
    if (sensor_images) write_images(stored, sensor_images, folder / "sensor_images");
    write_csv(stored, folder / "results.csv");
    write_file(folder / "provenance.json", provenance_of(stored));
}

}  // namespace lightbench::daemon::exchange
