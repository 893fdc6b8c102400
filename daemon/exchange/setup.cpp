#include "daemon/exchange/setup.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/array_file.hpp"
#include "common/json.hpp"
#include "daemon/bench/optics_file.hpp"

namespace lightbench::daemon::exchange {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

void write_image(const fs::path& path, const Image& image) {
    write_npy(path, image.values(),
              {static_cast<std::size_t>(image.rows()), static_cast<std::size_t>(image.columns())});
}

void write_records(const calibration::Records& records, const fs::path& folder) {
    fs::create_directory(folder);
    Json list = Json::array();
    int count = 0;
    for (const auto& [subject, record] : records) {
        std::map<std::string, std::string> arrays;
        for (const auto& [name, array] : record->arrays)
            write_image(folder / (arrays[name] = fmt::format("{}.npy", ++count)), array);
        list.push_back({{"kind", subject.kind},
                        {"key", subject.key},
                        {"values", record->values},
                        {"arrays", arrays},
                        {"summary", record->summary}});
    }
    write_file(folder / "records.json", dumped(list, 2));
}

calibration::Records read_records(const File& file) {
    calibration::Records records;
    try {
        for (const Json& entry : Json::parse(file.bytes())) {
            calibration::Record record{.subject = {entry.at("kind"), entry.at("key")}, .summary = entry.at("summary")};
            for (const auto& [name, value] : entry.at("values").items())
                record.values[name] = value.is_null() ? NAN : value.get<double>();
            for (const auto& [name, path] : entry.at("arrays").items()) {
                // Read apart from the set, since the store keeps them as calibrations.
                record.arrays[name] =
                    read_image(File::read(fs::path(file.path()).parent_path() / path.get<std::string>()));
            }
            const calibration::Subject subject = record.subject;
            records[subject] = std::make_shared<calibration::Record>(std::move(record));
        }
    } catch (const Json::exception& failure) {
        throw Error(Cause::bad_input, fmt::format("these are not calibrations ({})", failure.what()),
                    "Use the file as 'lightbench export' wrote it", {file.path()});
    }
    return records;
}

calibration::Optics optics_in(const yaml::Node& root) {
    calibration::Optics optics = read_optics(root);
    std::vector<std::string> names;
    for (const auto& [name, image] : root["objects"].entries()) {
        optics.objects[name] = read_object(image, optics.design.input.pixels);
        names.push_back(name);
    }
    optics.calibration_object = names[root["calibration"].allow_keys({"object", "records"})["object"].choice(names)];
    return optics;
}

std::string camera_in(const yaml::Node& root) {
    const auto node = root.find("camera");
    if (!node) return Setup().camera;
    // It names a folder of the store.
    const auto is_plain = [](unsigned char letter) {
        return std::isalnum(letter) != 0 || letter == '_' || letter == '-';
    };
    if (node->text().empty() || !std::ranges::all_of(node->text(), is_plain))
        node->fail("this is not a device's name", "Use letters, digits, '_' and '-'");
    return node->text();
}

}  // namespace

Setup read_setup(const File& file, Shape frames) {
    const yaml::Node root = yaml::Node::parse(file);
    root.allow_keys({"camera", "sensor", "virtual", "design", "bandwidth", "primaries", "objects", "calibration"});
    const yaml::Node sensor = root["sensor"].allow_keys({"mosaic", "bits", "pitch", "padded", "black"});
    Setup setup{.camera = camera_in(root),
                .sensor = {frames, sensor["mosaic"].blame([&] { return parse_mosaic(sensor["mosaic"].text()); }),
                           static_cast<int>(sensor["bits"].integer(1, 16)), sensor["pitch"].as<Length>()},
                .padded = sensor.get("padded", false),
                .is_virtual = root.get("virtual", false)};
    if (setup.sensor.pitch <= 0_nm) sensor["pitch"].fail("the pitch is not positive", "Give the size of a pixel");
    if (const auto black = sensor.find("black")) setup.black = black->integer(0, (1 << setup.sensor.bits) - 1);
    if (!root.find("design") && !root.find("objects")) return setup;
    setup.optics = optics_in(root);
    setup.optics->sensor = setup.sensor;
    if (const auto records = root["calibration"].find("records")) setup.records = read_records(records->file());
    return setup;
}

void write_setup(const Setup& setup, const fs::path& folder) {
    std::string text = fmt::format("camera: {}\nsensor: {{mosaic: {}, bits: {}, pitch: {} m}}\nvirtual: {}\n",
                                   dumped(Json(setup.camera)), name_of(setup.sensor.mosaic), setup.sensor.bits,
                                   setup.sensor.pitch.si(), setup.is_virtual);
    if (const auto& optics = setup.optics) {
        for (const auto& [name, bytes] : twin::design_files(optics->design, "design")) write_file(folder / name, bytes);
        std::vector<std::string> primaries;
        for (const Length line : optics->primaries) primaries.push_back(to_string(line));
        text += fmt::format("design: design.yaml\nbandwidth: {}\nprimaries: [{}]\n", to_string(optics->bandwidth),
                            fmt::join(primaries, ", "));
        text += fmt::format("calibration: {{object: {}, records: calibrations/records.json}}\nobjects:\n",
                            dumped(Json(optics->calibration_object)));
        write_records(setup.records, folder / "calibrations");
        fs::create_directory(folder / "objects");
        for (int count = 0; const auto& [name, image] : optics->objects) {
            const std::string path = fmt::format("objects/{}.npy", ++count);
            write_image(folder / path, image);
            text += fmt::format("  {}: {}\n", dumped(Json(name)), path);
        }
    }
    write_file(folder / "optics.yaml", text);
}

std::pair<std::string, calibration::Optics> stored_optics(store::Reader& reader, const store::Run& run) {
    const FileSet files = reader.files(run.id);
    const yaml::Node root = yaml::Node::parse(files.open(run.bench_path));
    const bool imported = root.find("sensor").has_value();
    calibration::Optics optics = imported ? optics_in(root) : optics_of_bench(root);
    if (run.bench.contains(other_design)) optics.design = twin::load_design(files.open(run.bench.at(other_design)));
    const std::string camera = imported ? camera_in(root) : root["optics"]["camera"].text();
    for (const store::CameraEntry& entry : reader.cameras(run.id)) {
        if (entry.name == camera) optics.sensor = entry.format;
    }
    return {camera, std::move(optics)};
}

}  // namespace lightbench::daemon::exchange
