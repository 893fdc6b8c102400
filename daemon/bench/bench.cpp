#include "daemon/bench/bench.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "daemon/bench/read_back.hpp"
#include "daemon/bench/result_names.hpp"
#include "daemon/bench/triggers.hpp"
#include "daemon/store/database.hpp"
#include "drivers/homing_notes.hpp"

namespace lightbench::daemon {
namespace {

constexpr std::size_t most_devices = 256;

/// To nine digits, so that the last bits of another machine's arithmetic do not count as a change.
std::string describe(const ArrayAxis& axis) {
    return fmt::format("{} values of {} from {} to {}, with the digest {}", axis.values.size(), axis.name,
                       format_named(axis.name, axis.values.front(), axis.dimension),
                       format_named(axis.name, axis.values.back(), axis.dimension),
                       store::content_key(fmt::format("{:.9g}", fmt::join(axis.values, " "))).substr(0, 12));
}

}  // namespace

BenchFile::BenchFile(const std::filesystem::path& path, const std::filesystem::path& data, const Executor& executor)
    : root(yaml::Node::parse(File::read(std::filesystem::absolute(path)))), context{executor} {
    std::vector<std::string> keys = experiment_sections();
    keys.insert(keys.begin(),
                {"devices", "virtual", "selectors", "keep_out", "triggers", "idle_timeout", "hooks", "log"});
    root.allow_keys(keys);
    hooks = read_hooks(root.find("hooks"));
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
    const auto notes = drivers::HomingNotes::share(context, std::filesystem::absolute(data) / "unhomed");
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
      actuator(catalog, keep_out, lights),
      detectors(detectors_of(catalog, file.instruments)),
      logged(read_logged_readings(catalog, file.root.find("log"))) {
    for (const ExperimentKind& kind : std::views::reverse(experiment_kinds())) {
        if (file.root.find(kind.section)) experiments.push_front(kind.make(*this));
    }
    refuse_clashing_names(*this);
    trigger_lines(*this);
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

const Detector& Bench::detector(const Instrument& instrument) const {
    const auto found = std::ranges::find(detectors, &instrument, &Detector::instrument);
    if (found == detectors.end())
        throw Error(Cause::bad_input, instrument.name() + " measures nothing", "Name a detector");
    return **found;
}

std::vector<std::string> Bench::procedures() const {
    std::vector<std::string> names;
    for (const auto& each : experiments) std::ranges::move(each->procedures(), std::back_inserter(names));
    return names;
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
    for (const auto& detector : detectors) {
        const std::optional<store::Column>& column = detector->column;
        if (column && column->dimension != Dimension::power) facts[column->name + ".unit"] = si_unit(column->dimension);
        if (column && column->axis) facts[detector->instrument->name() + ".axis"] = describe(*column->axis);
    }
    for (const Parameter& selector : catalog.all()) {
        for (std::size_t index = 0; index < selector.options.size(); ++index) {
            std::string& text = facts[selector.name + " = " + selector.choices[index]];
            for (const auto& [parameter, value] : selector.options[index].settings) {
                text += (text.empty() ? "" : ", ") + parameter->name + " " + parameter->format(value);
            }
        }
    }
    for (const auto& each : experiments) facts.merge(each->identity());
    return facts;
}

calibration::Conditions Bench::conditions(const Settings& settings) const {
    calibration::Conditions all = facts;
    for (const auto& each : experiments) all.merge(each->conditions(settings));
    return all;
}

calibration::Conditions Bench::restated(calibration::Conditions now, const calibration::Conditions& then) const {
    for (const auto& each : experiments) each->restate(now, then);
    return now;
}

Task<Settings> Bench::snapshot(InstrumentSet except) const {
    for (const auto& instrument : instruments()) {
        if (!except.contains(instrument.get())) co_await ensure_link(*instrument, catalog);
    }
    Settings settings;
    for (const Parameter& parameter : catalog.all()) {
        if (!parameter.read || !parameter.write || lights.switches(parameter) || except.contains(parameter.instrument))
            continue;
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
