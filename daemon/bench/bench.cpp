#include "daemon/bench/bench.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "calibration/adjustments.hpp"
#include "daemon/bench/chip_setup.hpp"
#include "daemon/bench/read_back.hpp"
#include "daemon/bench/result_names.hpp"

namespace lightbench::daemon {
namespace {

constexpr std::size_t most_devices = 256;

}  // namespace

BenchFile::BenchFile(const std::filesystem::path& path, const std::filesystem::path& data, const Executor& executor)
    : root(yaml::Node::parse(File::read(std::filesystem::absolute(path)))), context{executor} {
    root.allow_keys({"devices", "virtual", "selectors", "keep_out", "optics", "fibre", "chip", "idle_timeout"});
    if (const auto timeout = root.find("idle_timeout")) {
        idle_timeout = timeout->as<Duration>();
        if (idle_timeout <= 0_s) timeout->fail("idle_timeout is not above zero", "Give a time such as 2 h");
    }
    if (const auto name = root.find("virtual")) {
        // Only its name is taken: the file holds the errors that calibration has to find.
        virtual_file = std::filesystem::absolute(path).parent_path() / name->text();
        if (!std::filesystem::exists(virtual_file)) {
            name->fail("there is no file " + virtual_file.string(), "Paths are relative to the file that names them");
        }
        context.virtual_folder = std::filesystem::absolute(data) / "virtual";
    }
    const auto entries = root["devices"].entries();
    if (entries.empty()) root["devices"].fail("the bench has no devices", "Add one, such as 'x: {driver: ideal-axis}'");
    if (entries.size() > most_devices)
        root["devices"].fail("the bench has over 256 devices", "Split it", Cause::too_large);
    for (const auto& [name, options] : entries) {
        require_plain_name(name, options);
        instruments.push_back(std::make_unique<Instrument>(drivers::DeviceEntry{name, options}, context));
    }
}

Bench::Bench(BenchFile& connected)
    : file(connected),
      catalog(file.instruments, file.root.find("selectors")),
      keep_out(catalog, file.root.find("keep_out")),
      lights(file.context.executor, catalog),
      actuator(catalog, keep_out, lights) {
    refuse_clashing_names(file.root, catalog);
    if (file.root.find("optics")) path.emplace(file.root, catalog, file.instruments);
    if (file.root.find("fibre")) fibre = std::make_shared<FibreSetup>(*this);
    if (file.root.find("chip")) chip = std::make_shared<ChipSetup>(*this);
    facts = facts_of(file.root);
}

Instrument& Bench::instrument(std::string_view name) const {
    std::vector<std::string> names;
    for (const auto& instrument : instruments()) {
        if (instrument->name() == name) return *instrument;
        names.push_back(instrument->name());
    }
    throw Error(Cause::not_found, fmt::format("the bench has no device '{}'", name), suggest(name, names));
}

const OpticalPath& Bench::optical_path() const {
    if (!path)
        throw Error(Cause::bad_input, "the bench file has no 'optics' section",
                    "Add one that names the design and the camera");
    return *path;
}

std::map<std::string, std::string> Bench::identity() const {
    std::map<std::string, std::string> facts{{"virtual", file.virtual_file.empty() ? "no" : "yes"}};
    for (const auto& instrument : instruments()) {
        const drivers::Identity& found = instrument->identity();
        for (const auto& [key, fact] : {std::pair("driver", instrument->driver().name),
                                        {"model", found.model},
                                        {"serial", found.serial},
                                        {"firmware", found.firmware}}) {
            if (!fact.empty()) facts[instrument->name() + "." + key] = fact;
        }
        if (const drivers::Camera* camera = instrument->parts().camera) {
            facts[instrument->name() + ".format"] = describe(camera->format());
            if (instrument->driver().name == "genicam")
                facts[instrument->name() + ".features"] = instrument->features();
        }
    }
    for (const Parameter& selector : catalog.all()) {
        for (std::size_t index = 0; index < selector.options.size(); ++index) {
            std::string& text = facts[selector.name + " = " + selector.choices[index]];
            for (const auto& [parameter, value] : selector.options[index].settings) {
                text += (text.empty() ? "" : ", ") + parameter->name + " " + parameter->format(value);
            }
        }
    }
    if (path) facts["design"] = path->conditions.at("design");
    for (const calibration::TaskOptics& task : path ? path->optics.tasks : std::vector<calibration::TaskOptics>()) {
        const std::string name = calibration::task_condition(task.name);
        facts[name] = path->conditions.at(name);
    }
    if (chip) facts.merge(chip->conditions());
    return facts;
}

calibration::Conditions Bench::conditions() const {
    calibration::Conditions all = chip ? chip->conditions() : optical_path().conditions;
    all.insert(facts.begin(), facts.end());
    return all;
}

Task<Settings> Bench::snapshot() const {
    for (const auto& instrument : instruments()) co_await ensure_link(*instrument, catalog);
    Settings settings;
    for (const Parameter& parameter : catalog.all()) {
        if (!parameter.read || !parameter.write || lights.switches(parameter)) continue;
        if (parameter.role == Parameter::Role::axis) {
            const bool homed = co_await parameter.motion.homed();
            if (!homed) continue;
        }
        try {
            Value value = co_await read_steadily(parameter);
            if (value != Value()) settings.push_back({&parameter, std::move(value)});
        } catch (const drivers::NoReading&) {
            continue;  // It has no value to keep.
        }
    }
    co_return settings;
}

}  // namespace lightbench::daemon
