// A TIFF file for each point, with the table and the optics that let another store import them.
#include <fmt/format.h>
#include <tiffio.h>

#include <algorithm>

#include "daemon/engine/analyst.hpp"
#include "daemon/exchange/export.hpp"
#include "daemon/exchange/setup.hpp"

namespace lightbench::daemon::exchange {
namespace {

namespace fs = std::filesystem;
using store::Role;

void write_tiff(const fs::path& path, const std::vector<Frame>& frames, const SensorFormat& format,
                const store::Run& run, std::int64_t point) {
    const auto failed = [&] { return os_error(Cause::storage, "cannot write " + path.string(), "Check the disk"); };
    const bool is_big = frames.size() * format.shape.size() * sizeof(std::uint16_t) > (std::size_t{3} << 30);
    const std::unique_ptr<TIFF, void (*)(TIFF*)> file(TIFFOpen(path.c_str(), is_big ? "w8" : "w"), TIFFClose);
    if (!file) throw failed();
    TIFF* tiff = file.get();
    for (const Frame& frame : frames) {
        const std::string description =
            fmt::format(R"({{"run": {}, "point": {}, "exposure_s": {}, "mosaic": "{}", "bits": {}, "virtual": {}}})",
                        run.id, point, frame.exposure.si(), name_of(format.mosaic), format.bits, run.is_virtual);
        TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, format.shape.columns);
        TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, format.shape.rows);
        TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, format.shape.rows);
        TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, 16);
        TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, 1);
        TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
        TIFFSetField(tiff, TIFFTAG_RESOLUTIONUNIT, RESUNIT_CENTIMETER);
        TIFFSetField(tiff, TIFFTAG_XRESOLUTION, 10_mm / format.pitch);
        TIFFSetField(tiff, TIFFTAG_YRESOLUTION, 10_mm / format.pitch);
        TIFFSetField(tiff, TIFFTAG_SOFTWARE, run.software.c_str());
        TIFFSetField(tiff, TIFFTAG_IMAGEDESCRIPTION, description.c_str());
        // A raw strip is only read, despite the signature.
        void* pixels = const_cast<std::uint16_t*>(frame.pixels->data());
        if (TIFFWriteRawStrip(tiff, 0, pixels, static_cast<tmsize_t>(frame.pixels->values().size_bytes())) < 0 ||
            TIFFWriteDirectory(tiff) == 0)
            throw failed();
    }
}

std::string scene_cells(const store::Cell& cell) {
    const auto* text = std::get_if<std::string>(&cell);
    if (text == nullptr) return ",,,,";
    const auto [scene, lighting, sample] = parse_view(*text);
    std::vector<std::string> lines;
    lines.reserve(scene.lines.size());
    for (const SpectralLine& line : scene.lines) lines.push_back(to_string(line.wavelength));
    return fmt::format("{},\"{}\",{},{},{}", csv_text(scene.object), fmt::join(lines, ", "),
                       scene.backward ? "backward" : "forward", scene.device_in ? "in" : "out", csv_text(lighting));
}

void write_camera(store::Reader& reader, const store::Run& run, const store::CameraEntry& camera,
                  const fs::path& folder) {
    const std::vector<store::Column> columns = reader.columns(run.id);
    Setup setup{.camera = camera.name, .sensor = camera.format, .is_virtual = run.is_virtual};
    const auto is_scene = [](const store::Column& column) { return is_private(column) && column.name == "scene"; };
    if (std::ranges::any_of(columns, is_scene)) {
        if (auto [compared, optics] = stored_optics(reader, run); compared == camera.name) {
            setup.optics = std::move(optics);
            for (const store::CalibrationEntry& entry : reader.calibrations(run.id))
                setup.records[entry.record.subject] = reader.with_arrays(entry.record);
        }
    }
    fs::create_directories(folder / "frames");
    write_setup(setup, folder);

    const std::vector<std::string> of_the_scene{"object", "wavelength", "direction", "device", "lighting"};
    std::string text = "file,exposure (s),kind";
    if (setup.optics) text += fmt::format(",{}", fmt::join(of_the_scene, ","));
    std::vector<std::size_t> settings;
    for (std::size_t index = 0; index < columns.size(); ++index) {
        const store::Column& column = columns[index];
        if (column.role != Role::asked || (setup.optics && std::ranges::count(of_the_scene, column.name) > 0)) continue;
        if (column.name == camera.name + ".exposure") continue;  // The table has it as exposed.
        settings.push_back(index);
        text += "," + csv_heading(column.name, column.dimension);
    }
    for_each_block(reader, run, columns.size(), [&](const store::Table& table) {
        const auto about = [&](std::string_view name, std::size_t row) {
            const auto* cells = table.find(name, Role::about);
            return cells != nullptr ? (*cells)[row] : store::Cell();
        };
        for (std::size_t row = 0; row < table.points.size(); ++row) {
            const std::vector<Frame> frames = reader.frames(run.id, table.points[row], camera.name);
            const std::string file = fmt::format("frames/{:06}.tif", table.points[row]);
            write_tiff(folder / file, frames, camera.format, run, table.points[row]);
            Duration exposure;
            for (const Frame& frame : frames) exposure += frame.exposure / static_cast<double>(frames.size());
            text += fmt::format("\n{},{},{}", file, exposure.si(), csv_cell(about("kind", row)));
            if (setup.optics) text += "," + scene_cells(about("scene", row));
            for (const std::size_t index : settings) text += "," + csv_cell(table.cells[index][row]);
        }
    });
    write_file(folder / "captures.csv", {text, "\n"});
}

}  // namespace

void write_captures(store::Reader& reader, const store::Run& run, const fs::path& folder) {
    const std::vector<store::CameraEntry> cameras = reader.cameras(run.id);
    if (cameras.empty())
        throw Error(Cause::bad_input, fmt::format("run {} has no frames", run.id), "Export it as csv or hdf5");
    std::error_code code;
    if (!fs::create_directory(folder, code))
        throw Error(Cause::storage, "cannot make " + folder.string() + ": " + code.message(), "Choose another place");
    for (const store::CameraEntry& camera : cameras)
        write_camera(reader, run, camera, cameras.size() == 1 ? folder : folder / camera.name);
    write_csv(reader, run, folder / "results.csv");
    write_file(folder / "provenance.json", provenance_of(reader, run));
}

}  // namespace lightbench::daemon::exchange
