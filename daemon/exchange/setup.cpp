#include "daemon/exchange/setup.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/json.hpp"
#include "common/npy_bytes.hpp"
#include "daemon/exchange/records_file.hpp"
#include "daemon/experiments/optics/optics_file.hpp"
#include "sim/twin/twin.hpp"

namespace lightbench::daemon::exchange {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

/// In place of the unit of a sensor's floats.
constexpr const char* plain_floats = "number";

/// None for an object that is a picture, or that the design does not take as a complex field.
std::optional<Field> read_field(const yaml::Node& node, const twin::InputPlane& input) {
    if (input.encodes != twin::Encoding::field) return std::nullopt;
    auto stack = node.blame([&] { return read_fields(node.file()); });
    if (stack.full_scale != 1) return std::nullopt;
    if (stack.images.size() != 1) node.fail(node.text() + " is a stack", "Give each object a file of its own");
    return node.blame([&] { return twin::amplitude_of(input, std::move(stack.images.front())); });
}

/// Its intensity, as a share of the peak.
Image picture_of(const Field& field) {
    Image image(field.shape());
    std::ranges::transform(field.values(), image.data(), [](std::complex<float> value) { return std::norm(value); });
    const float peak = std::ranges::max(image.values());
    for (float& value : image.values()) value = peak > 0 ? value / peak : 0;
    return image;
}

calibration::Optics optics_in(const yaml::Node& root) {
    calibration::Optics optics = read_optics(root);
    std::vector<std::string> names;
    for (const auto& [name, file] : root["objects"].entries()) {
        if (std::optional<Field> field = read_field(file, optics.design.input)) {
            optics.objects[name] = picture_of(*field);
            optics.fields[name] = std::move(*field);
        } else {
            optics.objects[name] = read_object(file, optics.design.input.pixels);
        }
        names.push_back(name);
    }
    const auto calibration = root.find("calibration");
    if (const auto object = calibration ? calibration->allow_keys({"object", "records"}).find("object") : std::nullopt)
        optics.calibration_object = names[object->choice(names)];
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
    const yaml::Node sensor = root["sensor"].allow_keys({"mosaic", "bits", "pitch", "padded", "black", "floats"});
    const auto floats = sensor.find("floats");
    if (floats) sensor.allow_keys({"mosaic", "pitch", "floats"});
    Setup setup{.camera = camera_in(root),
                .sensor = {frames, sensor["mosaic"].blame([&] { return parse_mosaic(sensor["mosaic"].text()); }),
                           floats ? 0 : static_cast<int>(sensor["bits"].integer(1, 16)), sensor["pitch"].as<Length>()},
                .padded = sensor.get("padded", false),
                .is_virtual = root.get("virtual", false)};
    if (setup.sensor.pitch <= 0_nm) sensor["pitch"].fail("the pitch is not positive", "Give the size of a pixel");
    if (const auto black = sensor.find("black")) setup.black = black->integer(0, (1 << setup.sensor.bits) - 1);
    if (floats) {
        setup.unit =
            floats->blame([&] { return floats->text() == plain_floats ? Unit() : Unit::named(floats->text()); });
        setup.sensor.floats = setup.unit.dimension;
    }
    if (!root.find("design") && !root.find("objects")) return setup;
    if (floats)
        floats->fail("the twin is compared with a sensor's counts", "Import raw frames, or leave the design out");
    setup.optics = optics_in(root);
    setup.optics->sensor = setup.sensor;
    const auto calibration = root.find("calibration");
    if (const auto records = calibration ? calibration->find("records") : std::nullopt)
        setup.records = read_records(records->file(), setup.sensor, *setup.optics);
    return setup;
}

void write_setup(const Setup& setup, const fs::path& folder) {
    const std::string unit = si_unit(setup.sensor.floats.value_or(Dimension::number));
    const std::string values = setup.sensor.floats ? "floats: " + dumped(Json(unit.empty() ? plain_floats : unit))
                                                   : fmt::format("bits: {}", setup.sensor.bits);
    std::string text =
        fmt::format("camera: {}\nsensor: {{mosaic: {}, {}, pitch: {} m}}\nvirtual: {}\n", dumped(Json(setup.camera)),
                    name_of(setup.sensor.mosaic), values, setup.sensor.pitch.si(), setup.is_virtual);
    if (const auto& optics = setup.optics) {
        for (const auto& [name, bytes] : twin::design_files(optics->design, "design")) write_file(folder / name, bytes);
        std::vector<std::string> primaries;
        for (const Length line : optics->primaries) primaries.push_back(to_string(line));
        text += fmt::format("design: design.yaml\nbandwidth: {}\nprimaries: [{}]\n", to_string(optics->bandwidth),
                            fmt::join(primaries, ", "));
        const std::string& target = optics->calibration_object;
        text += fmt::format("calibration: {{{}records: calibrations/records.json}}\nobjects:\n",
                            target.empty() ? "" : "object: " + dumped(Json(target)) + ", ");
        write_records(setup.records, setup.sensor, optics->design, folder / "calibrations");
        fs::create_directory(folder / "objects");
        for (int count = 0; const auto& [name, image] : optics->objects) {
            const std::string path = fmt::format("objects/{}.npy", ++count);
            const auto field = optics->fields.find(name);
            write_file(folder / path, field != optics->fields.end() ? encode_npy(field->second) : encode_npy(image));
            text += fmt::format("  {}: {}\n", dumped(Json(name)), path);
        }
    }
    write_file(folder / "optics.yaml", text);
}

void keep_design(DerivedRun& derived, const File& file, const twin::Design& design) {
    derived.run.bench[other_design] = file.path();
    derived.run.bench["design"] = digest_of(design);
    for (const auto& [path, bytes] : file.set().contents()) derived.files[path] = bytes;
}

twin::Design with_field_of(const twin::Design& own, twin::Design other) {
    other.output.pixels = own.output.pixels;
    other.output.pitch = own.output.pitch;
    other.output.offset = own.output.offset;
    other.output.rotation = own.output.rotation;
    return other;
}

std::pair<std::string, calibration::Optics> stored_optics(store::Reader& reader, const store::Run& run) {
    const FileSet files = reader.files(run.id);
    const yaml::Node root = yaml::Node::parse(files.open(run.bench_path));
    const bool imported = root.find("sensor").has_value();
    calibration::Optics optics = imported ? optics_in(root) : optics_of_bench(root);
    if (run.bench.contains(other_design)) {
        twin::Design other = twin::load_design(files.open(run.bench.at(other_design)));
        optics.design = run.bench.contains(own_field) ? with_field_of(optics.design, std::move(other)) : other;
    }
    const std::string camera = imported ? camera_in(root) : root["optics"]["camera"].text();
    for (const store::CameraEntry& entry : reader.cameras(run.id)) {
        if (entry.name == camera) optics.sensor = entry.format;
    }
    return {camera, under(relief_model_in(run.bench), std::move(optics))};
}

}  // namespace lightbench::daemon::exchange
