#include "daemon/experiments/optics/optical_path.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "calibration/adjustments.hpp"
#include "calibration/procedure.hpp"
#include "daemon/experiments/optics/optics_file.hpp"
#include "daemon/store/database.hpp"

namespace lightbench::daemon {
namespace {

using Role = Parameter::Role;

template <class Has>
Instrument* instrument_named(const yaml::Node& node, const Instruments& instruments, Has has) {
    std::vector<Instrument*> fitting;
    std::vector<std::string> names;
    for (const auto& instrument : instruments) {
        if (!has(instrument->parts())) continue;
        fitting.push_back(instrument.get());
        names.push_back(instrument->name());
    }
    return fitting[node.choice(names)];
}

const Parameter* selector_with(const yaml::Node& bench, const Catalog& catalog, const std::string& name,
                               const std::vector<std::string>& choices, bool may_have_more) {
    const Parameter* selector = catalog.find(name);
    if (selector == nullptr) return nullptr;
    const yaml::Node node = bench["selectors"][name];
    if (!may_have_more) node.allow_keys(choices);
    for (const std::string& choice : choices) node[choice];
    return selector;
}

std::string digest(std::string_view bytes) { return store::content_key(bytes).substr(0, 12); }

/// A new object or copy leaves the calibrations good; moving the calibration object or the device does not.
std::string mounting_of(const OpticalPath& path, const yaml::Node& bench) {
    std::string text;
    for (const Parameter* selector : {path.object, path.direction, path.device}) {
        if (selector == nullptr) continue;
        for (const std::string& choice : selector->choices) {
            if (selector == path.object && choice != path.optics.calibration_object) continue;
            if (selector == path.device && choice != "in" && choice != "out") continue;
            for (const auto& [parameter, value] : selector->option(choice).settings)
                text += parameter->name + parameter->format(value);
        }
    }
    // The bench file's own facts cover the image of an object that has an entry to itself.
    if (!bench["selectors"]["object"].find(path.optics.calibration_object))
        text += fmt::format("{}", fmt::join(path.optics.objects.at(path.optics.calibration_object).values(), " "));
    return digest(text);
}

std::vector<Length> lengths_in(const std::optional<yaml::Node>& node, const Parameter* limits) {
    std::vector<Length> lengths;
    if (!node) return lengths;
    for (const yaml::Node& item : node->one_or_more()) {
        if (limits != nullptr) limits->parse(item);
        lengths.push_back(item.as<Length>());
    }
    return lengths;
}

}  // namespace

OpticalPath::OpticalPath(const yaml::Node& bench, const Catalog& catalog, const Instruments& instruments) {
    const yaml::Node node = bench["optics"];
    node.allow_keys({"design",      "camera",    "filter",       "wavelength",
                     "bandwidth",   "primaries", "calibration",  "stages",
                     "polarizer",   "meter",     "spectrometer", "spectrometer_error",
                     "projector",   "diffuser",  "wafer",        "layers",
                     "layer_reach", "sampling",  "line_filters", "line_filter_error",
                     "ignore",      "follows",   "find_reach"});
    optics = optics_of_bench(bench);
    camera = instrument_named(node["camera"], instruments,
                              [](const drivers::Parts& parts) { return parts.camera != nullptr; });
    optics.sensor = camera->parts().camera->format();
    if (optics.sensor.floats)
        node["camera"].fail(camera->name() + " gives floats, and calibration needs a sensor's counts",
                            "Name a camera with raw frames");
    optics.shortest_exposure = camera->exposure_limits.low;
    optics.longest_exposure = camera->exposure_limits.high;

    if (node.find("filter").has_value() == node.find("wavelength").has_value()) {
        node.fail("optics needs either 'filter' or 'wavelength'",
                  "Name the tunable filter, or give the source's one wavelength");
    }
    if (const auto name = node.find("filter")) {
        const Instrument* filter =
            instrument_named(*name, instruments, [](const drivers::Parts& parts) { return parts.filter != nullptr; });
        wavelength = catalog.find(filter, Role::wavelength);
        amplitude = catalog.find(filter, Role::amplitude);
        conditions["filter.serial"] = filter->identity().serial;
    } else {
        fixed_wavelength = node["wavelength"].as<Length>();
    }
    lengths_in(node.find("primaries"), wavelength);  // Refuses those that the filter cannot pass.

    object = catalog.find("object");
    direction = selector_with(bench, catalog, "direction", {"forward", "backward"}, false);
    device = selector_with(bench, catalog, "device", {"in", "out"}, true);

    const yaml::Node setup = node["calibration"].allow_keys({"object", "wavelengths", "set", "all"});
    calibration_wavelengths = lengths_in(setup.find("wavelengths"), wavelength);
    for (const Length line : wavelength != nullptr ? optics.primaries : std::vector{fixed_wavelength}) {
        if (std::ranges::count(calibration_wavelengths, line) == 0) calibration_wavelengths.push_back(line);
    }
    if (const auto settings = setup.find("set")) calibration_settings = catalog.parse_settings(*settings);

    if (const auto all = setup.find("all")) {
        std::vector<std::string> names;
        for (const calibration::Procedure& procedure : calibration::all_procedures()) names.push_back(procedure.name);
        usual_procedures.emplace();
        for (const yaml::Node& item : all->one_or_more()) usual_procedures->push_back(names[item.choice(names)]);
    }
    if (const auto names = node.find("ignore")) {
        for (const yaml::Node& name : names->one_or_more()) ignored.push_back(&catalog.axis(name.text(), name));
    }
    read_aids(node, catalog);
    read_tasks(node, catalog);
    if (const auto follows = node.find("follows")) read_ties(*follows, catalog);

    conditions["camera.serial"] = camera->identity().serial;
    conditions["camera.region"] = describe(optics.sensor);
    if (const auto flip = camera->options().find("flip")) conditions["camera.region"] += ", flip " + flip->text();
    conditions["camera.bits"] = std::to_string(optics.sensor.bits);
    conditions["camera.features"] = camera->features();
    // Version 0.1.0 left colour presets and the white balance on, so its records must not pass.
    if (camera->driver().name == "genicam") conditions["camera.features"].insert(0, "unprocessed; ");
    conditions["camera.gain"] = "";
    conditions["design"] = digest_of(optics.design);
    conditions["mounting"] = conditions[calibration::given_mounting] = mounting_of(*this, bench);
    conditions[calibration::whole_frame] = conditions["camera.region"];
    conditions.try_emplace("filter.serial");
    std::string& sources = conditions["source.serial"];
    for (const auto& instrument : instruments) {
        if (instrument->parts().source != nullptr) sources += instrument->identity().serial;
    }
}

calibration::Scene OpticalPath::scene(const Settings& settings) const {
    const auto required = [&](const Parameter* parameter) -> const Value& {
        if (const Value* value = find_value(settings, parameter)) return *value;
        throw Error(Cause::bad_input, "a comparison needs " + parameter->name, "Set it or sweep it");
    };
    calibration::Scene scene{.object = std::get<std::string>(required(object)), .moves = moves(settings)};
    scene.device_in = device == nullptr || required(device) != Value("out");
    scene.backward = scene.device_in && direction != nullptr && required(direction) == Value("backward");
    const std::vector<double> lines =
        wavelength != nullptr ? numbers_in(required(wavelength)) : std::vector{fixed_wavelength.si()};
    const std::vector<double> levels = amplitude != nullptr ? numbers_in(required(amplitude)) : std::vector{1.0};
    for (std::size_t index = 0; index < lines.size(); ++index) {
        const double level = levels[levels.size() == 1 ? 0 : index];
        if (level > 0) scene.lines.push_back({Length::from_si(lines[index]), Fraction::from_si(level)});
    }
    return scene;
}

Settings OpticalPath::settings_for(const calibration::Scene& scene) const {
    Settings settings;
    if (!scene.object.empty()) settings.push_back({object, scene.object});
    if (direction != nullptr) settings.push_back({direction, scene.backward ? "backward" : "forward"});
    if (device != nullptr) settings.push_back({device, scene.device_in ? "in" : "out"});
    if (wavelength == nullptr || scene.lines.empty()) return settings;
    std::vector<double> lines;
    std::vector<double> levels;
    for (const SpectralLine& line : scene.lines) {
        lines.push_back(line.wavelength.si());
        if (amplitude != nullptr) levels.push_back(line.amplitude.si() * amplitude->range.high);
    }
    settings.push_back({wavelength, value_of(lines)});
    if (amplitude != nullptr) settings.push_back({amplitude, value_of(levels)});
    return settings;
}

}  // namespace lightbench::daemon
